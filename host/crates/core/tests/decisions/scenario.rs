//! One session, a policy and a clock that the test moves.

use std::time::Duration;

use copilotd_core::*;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub fn actor(login: &str) -> Option<Actor> {
    Some(Actor { login: login.into(), is_bot: false })
}

pub fn key(id: &str) -> SessionKey {
    SessionKey { source: "github".into(), repo: "acme/app".into(), id: id.into() }
}

pub fn subject() -> Subject {
    let (title, labels) = ("Fix the login".into(), vec!["copilotd".into()]);
    Subject { id: "1".into(), open: true, title, labels, author: actor("reporter"), ..Subject::default() }
}

pub fn agent(name: &str) -> AgentChoice {
    AgentChoice { name: name.into(), model: None }
}

/// The text doubles as the comment's id.
pub fn comment(by: &str, text: &str) -> Activity {
    let (kind, details) = (ActivityKind::Comment, ActivityDetails::default());
    Activity { id: text.into(), kind, author: actor(by), body: text.into(), published_at: None, details }
}

pub fn judged(activity: Activity, verdict: fn(String) -> TrustVerdict) -> JudgedActivity {
    let (location, verdict) = (CommentLocation::Issue, verdict(String::new()));
    JudgedActivity {
        location,
        activity,
        verdict,
        is_by_own_account: false,
        is_addressed: false,
        is_bare_command: false,
    }
}

pub fn rule(name: &str) -> Rule {
    let (repos, labels) = (vec!["acme/app".into()], vec!["copilotd".into()]);
    Rule { name: name.into(), source: "github".into(), agent: agent("copilot"), repos, labels, ..Rule::default() }
}

pub fn policy(rules: Vec<Rule>) -> Policy {
    Policy {
        rules,
        agents: [("copilot".into(), AgentKind::Copilot)].into(),
        max_instances: 3,
        max_redispatches: 2,
        retry_backoff: 2 * MINUTE,
        shutdown_delay: Duration::from_secs(15),
        prune_after: WEEK,
        keep_rescues_for: Some(4 * WEEK),
        ..Policy::default()
    }
}

pub fn session(id: &str, created_at: i64) -> Session {
    Session::new(SessionId(id.into()), key(id), "Default".into(), subject(), Timestamp(created_at))
}

pub fn workspace() -> Workspace {
    let branch = String::from("copilotd/issue-1");
    let (start, work) =
        (StartPoint::DefaultBranch("main".into()), BranchMode::Pushed { push_to: branch.clone(), branch });
    Workspace { clone: "app".into(), path: "issue-1".into(), start, work, is_from_fork: false, own_fork: None }
}

pub fn pull() -> PullDetails {
    PullDetails {
        base: "main".into(),
        head: "topic".into(),
        head_commit: "c0ffee".into(),
        head_ref: "refs/pull/1/head".into(),
        head_repo: Some("acme/app".into()),
        ..PullDetails::default()
    }
}

pub struct Scenario {
    pub session: Session,
    pub policy: Policy,
    pub now: Timestamp,
    pub posted: Vec<String>,
    /// What each preparation finds.
    pub ready: Preparation,
}

impl Scenario {
    pub fn queued() -> Scenario {
        Scenario {
            session: session("1", 0),
            policy: policy(vec![rule("Default")]),
            now: Timestamp(0),
            posted: Vec::new(),
            ready: Preparation::default(),
        }
    }

    pub fn running() -> Scenario {
        let mut scenario = Scenario::queued();
        scenario.launch();
        scenario
    }

    pub fn waiting() -> Scenario {
        let mut scenario = Scenario::running();
        scenario.sign_off(AgentSignal::Comment("Which one?".into()));
        scenario
    }

    pub fn status(&self) -> SessionStatus {
        self.session.status()
    }

    pub fn apply(&mut self, fact: Fact) -> Step {
        let step = step(&mut self.session, fact, &self.policy, self.now);
        self.posted.extend(step.comments.iter().map(|post| post.body.clone()));
        step
    }

    pub fn wait(&mut self, duration: Duration) -> SessionStatus {
        self.now = self.now + duration;
        self.apply(Fact::TimePassed);
        self.status()
    }

    pub fn prepare(&mut self) -> Option<Launch> {
        self.apply(Fact::Admitted);
        self.apply(Fact::Planned(workspace()));
        let new_conversation = format!("conversation-{}", self.session.runs.count);
        let reviewer = self.session.candidate().map(|candidate| ReviewerCheckout {
            workspace: Workspace { path: "review".into(), ..workspace() },
            commit: candidate.commit.clone(),
            diff: "-old\n+new".into(),
        });
        let ready = Preparation {
            new_conversation,
            user: "operator".into(),
            reviewer,
            links: self.session.links(),
            ..self.ready.clone()
        };
        self.apply(Fact::Prepared(Box::new(ready))).launch
    }

    pub fn launch(&mut self) -> Launch {
        let launch = self.prepare().expect("a launch");
        assert_eq!(self.status(), SessionStatus::Dispatching);
        self.apply(Fact::RunStarted(launch.run.clone()));
        assert_eq!(self.status(), SessionStatus::Running);
        launch
    }

    pub fn signal(&mut self, signal: AgentSignal) -> Step {
        self.apply(Fact::Signalled { from: self.session.latest_run(), signal, sent_at: self.now })
    }

    pub fn end_run(&mut self) {
        self.apply(Fact::RunEnded(
            self.session.latest_run().unwrap(),
            RunEnd::Exited { detail: "exit code 0".into() },
            Spend::default(),
        ));
    }

    pub fn sign_off(&mut self, signal: AgentSignal) {
        assert_eq!(self.signal(signal).refusal, None);
        self.end_run();
    }

    pub fn observe(&mut self, change: impl FnOnce(&mut Observation)) -> SessionStatus {
        self.read(change);
        self.status()
    }

    pub fn read(&mut self, change: impl FnOnce(&mut Observation)) -> Step {
        let mut seen = Observation {
            subject: subject(),
            rule_match: RuleMatch::Matches { rule: "Default".into() },
            is_match_by_command: false,
            commands: NewCommands::default(),
            task_text: self.session.task.text.clone(),
            review: self.session.review.clone().map_or(ReviewState::NotOpened, ReviewState::Open),
            activity: Vec::new(),
            deleted: Vec::new(),
            latest_repeat: None,
            after_ending: None,
            relocated: None,
            own_commits: None,
            defects: PerDefectKind::default(),
            blockers: Vec::new(),
            approval: ApprovalStatus::NotNeeded,
            admissions: None,
            author_needs_admission: false,
            standing: None,
        };
        change(&mut seen);
        self.apply(Fact::Observed(Box::new(seen)))
    }

    pub fn unmatch(&mut self) -> SessionStatus {
        self.observe(|seen| {
            (seen.subject.open, seen.rule_match) = (false, RuleMatch::Unmatched { why: "it is closed".into() })
        })
    }

    pub fn hear(&mut self, text: &str, verdict: fn(String) -> TrustVerdict) -> SessionStatus {
        self.observe(|seen| seen.activity.push(judged(comment("someone", text), verdict)))
    }

    /// A read that finds the maintainer's comment `text`, which has a command.
    pub fn command(&mut self, text: &str) -> Step {
        let (activity, (command, has_more)) = (comment("maintainer", text), find_command(text, None).unwrap());
        let (by, id, location) = (activity.author.clone().unwrap(), activity.id.clone(), CommentLocation::Issue);
        let given = GivenCommand {
            command,
            has_more,
            by,
            location,
            id,
            thread: None,
            at: Some(self.now),
            may_start: true,
            is_blind: false,
        };
        self.read(|seen| {
            seen.commands.given.push(given);
            seen.activity.push(JudgedActivity {
                is_addressed: true,
                is_bare_command: !has_more,
                ..judged(activity, TrustVerdict::Allow)
            });
        })
    }

    pub fn clean_up(&mut self, rescues: Vec<Rescue>) {
        assert!(matches!(self.session.pending_work(), Some(PendingWork::CleanUp(_))));
        self.apply(Fact::CleanedUp(rescues));
    }
}
