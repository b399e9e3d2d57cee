//! A remote session's page on GitHub.

use std::path::Path;

use copilotd_sandbox::UntrustedDir;
use url::Url;

use crate::tail::FileTail;

/// Copilot's log folder, within the run's output folder.
pub(super) const LOGS: &str = "agent-logs";
const MAX_LOGS: usize = 5;
const ANNOUNCEMENTS: [&str; 3] =
    ["Remote session active", "Remote session export active", "RemoteSessionExporter: active"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteTask {
    url: Url,
    /// What `copilot --connect` takes.
    pub id: String,
}

impl RemoteTask {
    pub(crate) fn at(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "https")?;
        let id = url.path_segments()?.skip_while(|segment| *segment != "tasks").nth(1).filter(|id| !id.is_empty())?;
        Some(Self { id: id.into(), url })
    }

    /// Some versions of Copilot announce the task only in their log.
    pub fn in_logs(output: &Path) -> Option<Self> {
        let announced = |line: String| {
            let (_, message) = line.split_once("] ")?;
            let is_announced = ANNOUNCEMENTS.iter().any(|words| message.starts_with(words));
            Self::at(message.split_whitespace().next_back().filter(|_| is_announced)?)
        };
        let logs = UntrustedDir::open(output).ok()?.dir().read_dir(LOGS).ok()?.flatten().take(MAX_LOGS);
        let mut paths = logs.map(|log| Path::new(LOGS).join(log.file_name()));
        paths.find_map(|path| FileTail::within(output, &path).new_lines().find_map(announced))
    }

    /// GitHub's list of tasks is filtered by `author`.
    pub fn url(&self, user: Option<&str>) -> String {
        let mut url = self.url.clone();
        if let Some(user) = user.filter(|_| !self.url.query_pairs().any(|(name, _)| name == "author")) {
            url.query_pairs_mut().append_pair("author", user);
        }
        url.into()
    }
}
