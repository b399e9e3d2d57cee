//! A remote session's page on GitHub.

use std::fs;
use std::path::Path;

use url::Url;

use crate::tail::Tail;

const ANNOUNCEMENTS: [&str; 3] =
    ["Remote session active", "Remote session export active", "RemoteSessionExporter: active"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteTask {
    url: Url,
    /// What `copilot --connect` takes.
    pub id: String,
}

impl RemoteTask {
    pub(crate) fn at(url: &str) -> Option<RemoteTask> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "https")?;
        let id = url.path_segments()?.skip_while(|segment| *segment != "tasks").nth(1).filter(|id| !id.is_empty())?;
        Some(RemoteTask { id: id.into(), url })
    }

    /// Some versions announce it only in their log.
    pub(crate) fn in_logs(folder: &Path) -> Option<RemoteTask> {
        let logs = fs::read_dir(folder).ok()?.flatten();
        logs.flat_map(|log| Tail::new(log.path(), 0).new_lines().collect::<Vec<_>>()).find_map(|line| {
            let (_, message) = line.split_once("] ")?;
            let is_announced = ANNOUNCEMENTS.iter().any(|words| message.starts_with(words));
            RemoteTask::at(message.split_whitespace().next_back().filter(|_| is_announced)?)
        })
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
