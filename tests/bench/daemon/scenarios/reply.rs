//! From a maintainer's answer to the start of the process that resumes the agent which asked.

use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Bench, Measurement, events};
use crate::daemon::{self, Daemon};
use crate::forge::{ISSUE_LABEL, Issue, MAINTAINER, Size};
use crate::installation::Installation;
use crate::parallel;
use crate::report::Figure;

const TARGET: Duration = Duration::from_secs(6);
const THINKING_MILLISECONDS: RangeInclusive<u64> = 5_000..=120_000;
/// Each is answered about once a minute, which gives an installation its usual rate of events.
const MAINTAINERS_AT_WORK: usize = 3;
/// The default of `maxRedispatches`.
const MOST_ANSWERS_ON_AN_ISSUE: usize = 10;
const LONGEST_POSTING: Duration = Duration::from_secs(5 * 60);

struct Conversation {
    issue: Issue,
    /// How long after each question its answer comes.
    pauses: Vec<Duration>,
}

struct Trial<'a> {
    installation: Installation<'a>,
    /// What each maintainer goes through, one after another.
    agendas: Vec<Vec<Conversation>>,
}

pub fn prepare<'a>(bench: &'a Bench, name: &str) -> Measurement<'a> {
    let shares = events::shares(bench, name).into_iter();
    let trials: Vec<_> = shares.map(|(count, random)| Trial::prepare(bench, count, random)).collect();
    Box::new(move || {
        let (name, samples) = ("Reply to resumed agent, usual size", parallel::map(trials, Trial::run).concat());
        vec![Figure::median(name, samples.clone(), TARGET), Figure::percentile_95(name, samples, None)]
    })
}

impl<'a> Trial<'a> {
    fn prepare(bench: &'a Bench, count: usize, mut random: Rng) -> Trial<'a> {
        let installation = Installation::new(bench, Size::USUAL);
        let mut unused = installation.forge.pick_issues(count, &mut random);
        installation.clone_repos_of(&unused);
        daemon::warm(&installation);
        let mut conversation = |answers| Conversation {
            issue: unused.pop().expect("there is an issue for each answer"),
            pauses: (0..answers).map(|_| Duration::from_millis(random.u64(THINKING_MILLISECONDS))).collect(),
        };
        let agenda = |answers: usize| {
            events::split(answers, answers.div_ceil(MOST_ANSWERS_ON_AN_ISSUE)).map(&mut conversation).collect()
        };
        Trial { installation, agendas: events::split(count, MAINTAINERS_AT_WORK).map(agenda).collect() }
    }

    fn run(self) -> Vec<Duration> {
        let mut daemon = Daemon::start(&self.installation);
        daemon.settle();
        let samples = parallel::map(&self.agendas, |agenda| {
            agenda.iter().flat_map(|conversation| self.converse(conversation)).collect::<Vec<_>>()
        });
        daemon.stop();
        samples.concat()
    }

    fn converse(&self, Conversation { issue, pauses }: &Conversation) -> Vec<Duration> {
        let (github, agents) = (&self.installation.forge.github, &self.installation.agents);
        let (_, mut run) = agents.time_start(&issue.key(), || github.label(&issue.repo, issue.number, ISSUE_LABEL));
        let mut samples = Vec::new();
        for (round, pause) in pauses.iter().enumerate() {
            let question = format!("Question {round}: which way should this go?");
            run.ask(&question);
            self.await_comment(issue, &question);
            thread::sleep(*pause);
            let (delay, resumed) = agents.time_start(&issue.key(), || {
                github.comment(&issue.repo, issue.number, MAINTAINER, "The simpler one.");
            });
            samples.push(delay);
            run = resumed;
        }
        run.complete();
        samples
    }

    fn await_comment(&self, issue: &Issue, text: &str) {
        let (github, began) = (&self.installation.forge.github, Instant::now());
        while !github.comments(&issue.repo, issue.number).iter().any(|comment| comment.body.starts_with(text)) {
            assert!(began.elapsed() < LONGEST_POSTING, "the question on {} was never posted", issue.key());
            thread::sleep(Duration::from_millis(50));
        }
    }
}
