//! Issues go to their merges on a real Gitea, through kills, outages and full disks. `ISSUES=2000` sets how many.
#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use copilotd_testkit::gitea::{self, PASSWORD, Repo};
use copilotd_testkit::relay::Relay;
use fastrand::Rng;
use serde_json::{Value, json};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, Signal, System, UpdateKind};

use crate::support::disk::SmallDisk;
use crate::support::{Output, World, until};

const USUAL_ISSUES: usize = 8;
const AT_ONCE: usize = 4;
/// An outage or a full disk holds everything up, so each comes once in this many issues.
const ISSUES_BETWEEN_OUTAGES: usize = 100;
/// Without `git gc`, Gitea itself would grow slower with each issue.
const ISSUES_BETWEEN_COLLECTIONS: usize = 50;
/// More could use up a session's retries.
const MOST_KILLS_IN_A_SESSION: u32 = 2;
const MOST_ISSUES_FOR_A_KILL: usize = 20;
/// For what is kept of a merged session and its lines in the log, or for its commits and their ref in the clone.
const MOST_KILOBYTES_AN_ISSUE: u64 = 12;
/// What may gather in the clone before it is packed.
const UNPACKED_KILOBYTES: u64 = 5000;
/// Like a real agent, it deletes the locks that a killed git has left, and repeats a hand-in when it is told to.
const AGENT: &str = r#"
    cat >/dev/null
    find "$(git rev-parse --git-common-dir)" -name '*.lock' -delete
    number=${COPILOTD_SESSION##*#}
    mkdir -p "done/$((number / 100))" && touch "done/$((number / 100))/$number" && git add done
    git diff --cached --quiet || git commit --message "Do $number"
    copilotd session pr --create || copilotd session pr --create"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    KilledDaemon,
    KilledShim,
    KilledAgent,
    KilledGit,
    Outage,
    FullHome,
    FullClones,
}

#[derive(Debug)]
struct Footprint {
    kilobytes_resident: u64,
    open_files: usize,
    kilobytes_in_home: u64,
    kilobytes_in_repo_home: u64,
}

struct Soak {
    world: World,
    repo: Repo,
    relay: Relay,
    disks: [SmallDisk; 2],
    rng: Rng,
    opened: Vec<u64>,
    merged: usize,
    mishaps: BTreeMap<Mishap, usize>,
    kills_by_session: BTreeMap<String, u32>,
}

impl Soak {
    fn new() -> Soak {
        let (mut world, repo, relay) = (World::new(), Repo::create(), Relay::to(gitea::url().replace("http://", "")));
        world.interval = "2";
        let site = format!("http://{}", relay.address);
        let helper = format!("!f() {{ echo username=operator; echo password={PASSWORD}; }}; f");
        world.git(&world.path(""), &["config", "--global", &format!("credential.{site}.helper"), &helper]);
        world.configure(|config| {
            config["sources"]["forge"] = json!({ "plugin": "gitea", "url": site, "token": gitea::token() });
            config["agents"]["script"] = json!({ "command": ["sh", "-c", AGENT] });
            config["rules"]["Default"] =
                json!({ "source": "forge", "agent": "script", "repos": [repo.name], "labels": ["copilotd"] });
            (config["maxInstances"], config["pruneAfterDays"]) = (json!(AT_ONCE), json!(0));
            config["budget"]["perDay"]["runs"] = json!(100_000);
        });
        let config = fs::read(world.home().join("config.json")).unwrap();
        let disks = [".copilotd", "src"].map(|folder| SmallDisk::over(world.path(folder), 200));
        fs::write(world.home().join("config.json"), config).unwrap();
        let (opened, mishaps, kills_by_session) = Default::default();
        Soak { world, repo, relay, disks, rng: Rng::with_seed(1), opened, merged: 0, mishaps, kills_by_session }
    }

    fn open_issue(&mut self) {
        self.opened.push(self.repo.open_issue("maintainer", "A chore"));
        self.repo.label(self.opened[self.opened.len() - 1]);
        if self.opened.len().is_multiple_of(ISSUES_BETWEEN_COLLECTIONS) {
            gitea::call("root", "POST /admin/cron/git_gc_repos", Value::Null);
        }
    }

    /// Returns whether any was merged. The list of issues is asked, since Gitea runs git for each row of `/pulls`.
    fn merge_offers(&mut self) -> bool {
        let (pulls, before) = (self.repo.get("/issues?type=pulls&state=open"), self.merged);
        let numbers = pulls.as_array().unwrap().iter().rev().map(|pull| pull["number"].as_u64().unwrap());
        self.merged += numbers.filter(|number| self.repo.try_merge(*number)).count();
        self.merged > before
    }

    /// Takes `count` more issues to their merges. Each is followed by one of `kills`, as soon as there is a victim.
    fn work_through(&mut self, count: usize, kills: &[Mishap]) {
        let (goal, mut due) = (self.opened.len() + count, BTreeSet::new());
        while self.merged < goal {
            while self.opened.len() < goal.min(self.merged + AT_ONCE) {
                match self.opened.len() % ISSUES_BETWEEN_OUTAGES {
                    1 => self.open_issue_during(Mishap::Outage),
                    2 => self.open_issue_during(Mishap::FullHome),
                    3 => self.open_issue_during(Mishap::FullClones),
                    _ => self.open_issue(),
                }
            }
            due.extend(self.rng.choice(kills).copied());
            until("a pull request to merge", || {
                due.retain(|kill| !self.kill(*kill));
                self.merge_offers().then_some(())
            });
        }
    }

    /// Among a few issues, a kind of kill may never be drawn, or find no victim.
    fn work_until_done(&mut self, kill: Mishap) {
        let limit = self.merged + MOST_ISSUES_FOR_A_KILL;
        while self.mishaps.get(&kill).is_none_or(|count| *count == 0) {
            assert!(self.merged < limit, "{kill:?} finds no victim");
            self.work_through(1, &[kill]);
        }
    }

    fn open_issue_during(&mut self, mishap: Mishap) {
        *self.mishaps.entry(mishap).or_default() += 1;
        if mishap == Mishap::Outage {
            let enough = self.relay.requests() + 3;
            self.relay.set_down(true);
            self.open_issue();
            until("requests to fail", || (self.relay.requests() >= enough).then_some(()));
            return self.relay.set_down(false);
        }
        let disk = usize::from(mishap == Mishap::FullClones);
        let earlier = self.complaints();
        self.disks[disk].fill();
        self.open_issue();
        until("the daemon to meet the full disk", || (self.complaints() > earlier).then_some(()));
        self.disks[disk].make_room();
    }

    fn complaints(&self) -> usize {
        let log = self.world.log();
        ["takes no more", "disk is full"].iter().map(|words| log.matches(words).count()).sum()
    }

    /// Returns false if there is no such process now.
    fn kill(&mut self, mishap: Mishap) -> bool {
        let is_done = if mishap == Mishap::KilledDaemon {
            self.world.kill_daemon();
            self.world.start();
            true
        } else {
            self.kill_descendant(mishap)
        };
        *self.mishaps.entry(mishap).or_default() += usize::from(is_done);
        is_done
    }

    fn kill_descendant(&mut self, mishap: Mishap) -> bool {
        let (mut system, runs) = (System::new(), self.world.home().join("runs"));
        let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        // A shim is detached, and its last argument is its run's folder.
        let run_of = |process: &Process| {
            let folder = Path::new(process.cmd().last()?).strip_prefix(&runs).ok()?;
            Some(folder.to_str()?.to_owned()).filter(|_| process.cmd()[1] == "shim")
        };
        let daemon = Pid::from_u32(self.world.daemon_pid());
        for process in system.processes().values() {
            let is_wanted = match mishap {
                Mishap::KilledShim => run_of(process).is_some(),
                Mishap::KilledAgent => {
                    process.name() == "sh" && process.cmd().last().is_some_and(|it| it == AGENT.trim())
                }
                _ => process.name() == "git",
            };
            let mut line = std::iter::successors(Some(process), |it| system.process(it.parent()?));
            let owner = line.find_map(|it| run_of(it).or((it.pid() == daemon).then(String::new)));
            let Some(run) = owner.filter(|_| is_wanted) else { continue };
            let kills = self.kills_by_session.entry(run.split('.').next().unwrap().into()).or_default();
            if (run.is_empty() || *kills < MOST_KILLS_IN_A_SESSION) && process.kill_with(Signal::Kill) == Some(true) {
                *kills += 1;
                return true;
            }
        }
        false
    }

    /// Once every session has been pruned, with all its folders.
    fn footprint(&self) -> Footprint {
        let worktrees = self.world.path(&format!("src/{}_sessions", self.repo.name));
        until("every worktree and run folder to be removed", || {
            // The draft that a killed daemon has left stays for a day.
            let is_no_draft = |entry: &DirEntry| !entry.file_name().to_string_lossy().starts_with(".creating-");
            let left = |folder| fs::read_dir(folder).into_iter().flatten().flatten().filter(is_no_draft).count();
            let is_clean = left(worktrees.clone()) + left(self.world.home().join("runs")) == 0;
            (is_clean && self.world.typed("session list --all --json").json() == json!([])).then_some(())
        });
        let process = format!("/proc/{}", self.world.daemon_pid());
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let first_number = |text: &str| text.split_whitespace().next().unwrap().parse().unwrap();
        let size_of = |folder: PathBuf| {
            first_number(&Output::of(self.world.command("du").args(["-sk", "--exclude=*-wal"]).arg(folder)).ok())
        };
        Footprint {
            kilobytes_resident: first_number(status.split_once("RssAnon:").unwrap().1),
            open_files: fs::read_dir(format!("{process}/fd")).unwrap().count(),
            kilobytes_in_home: size_of(self.world.home()),
            kilobytes_in_repo_home: size_of(self.world.path("src")),
        }
    }

    fn all_pulls(&self) -> Vec<Value> {
        let pages =
            (1..).map(|page| self.repo.get(&format!("/issues?type=pulls&state=all&page={page}")).as_array().cloned());
        pages.map_while(|page| page.filter(|page| !page.is_empty())).flatten().collect()
    }
}

#[test]
#[ignore = "needs Gitea, and mounts disks as root or with sudo: run `cargo xtask test-real`"]
fn every_issue_is_merged_once_and_memory_files_and_disk_stay_flat() {
    use Mishap::{KilledAgent, KilledDaemon, KilledGit, KilledShim};
    let quarter = std::env::var("ISSUES").map_or(USUAL_ISSUES, |issues| issues.parse().unwrap()) / 4;
    let mut soak = Soak::new();
    soak.world.start();
    let kills = [KilledDaemon, KilledShim, KilledAgent, KilledGit];
    soak.work_through(2 * quarter, &kills);
    kills.into_iter().for_each(|kill| soak.work_until_done(kill));
    // A leak shows only in a daemon that lives on.
    let [before, after] = [(); 2].map(|()| {
        soak.work_through(quarter, &[KilledShim, KilledAgent, KilledGit]);
        soak.footprint()
    });
    println!("{:?}\nAfter three quarters: {before:?}\nAt the end: {after:?}", soak.mishaps);
    assert!(after.kilobytes_resident <= before.kilobytes_resident + 4096 && after.open_files <= before.open_files + 8);
    let kept = MOST_KILOBYTES_AN_ISSUE * quarter as u64;
    assert!(after.kilobytes_in_home <= before.kilobytes_in_home + 256 + kept);
    assert!(after.kilobytes_in_repo_home <= before.kilobytes_in_repo_home + UNPACKED_KILOBYTES + kept);

    assert_eq!(soak.all_pulls().len(), soak.opened.len(), "an issue has two pull requests");
    let clone = soak.world.path(&format!("src/{}", soak.repo.name));
    soak.world.git(&clone, &["fetch", "origin"]);
    let files = soak.world.git(&clone, &["ls-tree", "-r", "--name-only", "origin/main", "done"]);
    let done: BTreeSet<u64> = files.lines().map(|path| path.rsplit('/').next().unwrap().parse().unwrap()).collect();
    assert_eq!(done, soak.opened.iter().copied().collect());
    soak.world.stop(&[]);
}
