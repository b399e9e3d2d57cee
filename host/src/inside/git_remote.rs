//! Git's remote helper for `origin`, as in gitremote-helpers(7). No object passes through it: a fetch fills the clone,
//! whose objects the worktree borrows, and for a push the daemon takes the commit itself.

use std::io::{self, Write};
use std::process::Command;

use copilotd_core::PushRequest;
use copilotd_core::text::one_line;
use copilotd_runner::socket::SocketCall;

use super::ask;

#[derive(Default)]
struct RemoteHelper {
    /// The server's refs as git last saw them.
    listing: String,
    is_dry_run: bool,
    /// Git has checked `--force-with-lease` against the listing.
    has_lease: bool,
}

pub fn serve() -> io::Result<()> {
    let (mut helper, mut lines) = (RemoteHelper::default(), io::stdin().lines());
    while let Some(line) = lines.next().transpose()?.filter(|line| !line.is_empty()) {
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let mut batch = || -> io::Result<Vec<String>> {
            let more = lines.by_ref().take_while(|line| line.as_ref().is_ok_and(|line| !line.is_empty()));
            let more = more.map(|line| Ok(line?.split_once(' ').unwrap_or_default().1.to_owned()));
            [Ok(rest.to_owned())].into_iter().chain(more).collect()
        };
        let answer = match verb {
            "capabilities" => "fetch\npush\noption\nobject-format\n".into(),
            "option" => helper.option(rest).into(),
            "list" => helper.list(rest == "for-push")?,
            "fetch" => {
                let names = batch()?.iter().filter_map(|wanted| Some(wanted.split_once(' ')?.1.into())).collect();
                ask(&SocketCall::Fetch { names })?.map_err(io::Error::other)?
            }
            "push" => batch()?.iter().map(|refspec| helper.push(refspec)).collect::<io::Result<String>>()?,
            _ => return Err(io::Error::other(format!("`{verb}` is not known"))),
        };
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(())
}

impl RemoteHelper {
    fn option(&mut self, setting: &str) -> &'static str {
        match setting.split_once(' ').unwrap_or((setting, "true")) {
            ("dry-run", value) => self.is_dry_run = value == "true",
            ("cas", _) => self.has_lease = true,
            ("verbosity" | "progress" | "object-format" | "force-if-includes", _) => {}
            _ => return "unsupported",
        }
        "ok"
    }

    fn list(&mut self, is_for_push: bool) -> io::Result<String> {
        self.listing = ask(&SocketCall::ListOrigin { is_for_push })?.map_err(io::Error::other)?;
        let format = if self.listing.find(' ') == Some(64) { ":object-format sha256\n" } else { "" };
        Ok(format!("{format}{}", self.listing))
    }

    fn push(&self, refspec: &str) -> io::Result<String> {
        let (from, to) = refspec.trim_start_matches('+').rsplit_once(':').ok_or(io::ErrorKind::InvalidInput)?;
        let resolved =
            Command::new("git").args(["rev-parse", "--quiet", "--verify", "--end-of-options", from]).output()?;
        let seen = self.listing.lines().find_map(|line| line.strip_suffix(to)?.strip_suffix(' '));
        let push = PushRequest {
            commit: String::from_utf8_lossy(&resolved.stdout).trim().into(),
            to: to.into(),
            replaces: seen.filter(|_| self.has_lease || refspec.starts_with('+')).map(String::from),
        };
        Ok(match if self.is_dry_run { Ok(String::new()) } else { ask(&SocketCall::Push(push))? } {
            Ok(remark) => {
                eprint!("{remark}");
                format!("ok {to}\n")
            }
            Err(why) => format!("error {to} {}\n", one_line(&why, 2000)),
        })
    }
}
