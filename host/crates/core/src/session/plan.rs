//! Plans and splits: what an agent proposes, and someone with write access must approve.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use crate::markdown::as_seen;
use crate::text::one_line;
use crate::{Activity, Policy, Session, marker};

const MAX_PARTS: usize = 10;
/// The comment adds words of its own, and GitHub takes 65,536 characters.
const MAX_PROPOSAL_CHARS: usize = 60_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planning {
    /// True if a person or the agent has asked for a plan, whatever the rule says.
    pub is_wanted: bool,
    /// How many proposals have been posted.
    pub versions: u32,
    /// The next run replaces or withdraws it.
    pub proposal: Option<Proposal>,
    pub approved: Option<ApprovedPlan>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// Unique among all sessions' proposals.
    pub id: String,
    pub version: u32,
    pub content: Proposed,
    /// Set for a split whose issues are still to be opened.
    pub approved_by: Option<String>,
}

/// Its texts have only what an approver can see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proposed {
    Plan(String),
    Split { reason: String, parts: Vec<SplitPart> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitPart {
    pub title: String,
    pub body: String,
    /// The earlier parts that block this one, counted from 1.
    pub after: Vec<usize>,
}

/// An issue that a split has opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenedPart {
    pub id: String,
    /// Why it was not given to an agent, if so.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovedPlan {
    pub text: String,
    pub by: String,
}

impl Proposed {
    /// An error says what the agent must change.
    pub fn plan(markdown: &str) -> Result<Proposed, String> {
        let text = as_seen(markdown);
        match text.chars().count() {
            0 => Err("the plan has no text that a reader would see".into()),
            1..=MAX_PROPOSAL_CHARS => Ok(Proposed::Plan(text)),
            _ => Err(format!("it is longer than {MAX_PROPOSAL_CHARS} characters; shorten it")),
        }
    }

    /// Each heading of the second level begins a part.
    pub fn split(markdown: &str) -> Result<Proposed, String> {
        let Proposed::Plan(text) = Proposed::plan(markdown)? else { unreachable!("`plan` makes only plans") };
        let (mut headings, mut depth) = (Vec::new(), 0);
        for (event, range) in Parser::new(&text).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level: HeadingLevel::H2, .. }) if depth == 0 => headings.push(range),
                Event::End(TagEnd::Heading(HeadingLevel::H2)) if depth == 0 => {}
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        if !(2..=MAX_PARTS).contains(&headings.len()) {
            return Err(format!("a split has 2 to {MAX_PARTS} parts; begin each with a line such as `## Its title`"));
        }
        let ends = headings.iter().skip(1).map(|next| next.start).chain([text.len()]);
        let parts = headings.iter().zip(ends).enumerate();
        let parts =
            parts.map(|(index, (title, end))| SplitPart::new(index, &text[title.clone()], &text[title.end..end]));
        Ok(Proposed::Split { parts: parts.collect::<Result<_, _>>()?, reason: text[..headings[0].start].trim().into() })
    }

    pub fn noun(&self) -> &'static str {
        if matches!(self, Proposed::Plan(_)) { "plan" } else { "split" }
    }

    pub fn as_markdown(&self) -> String {
        let (reason, parts) = match self {
            Proposed::Plan(text) => return text.clone(),
            Proposed::Split { reason, parts } => (reason, parts),
        };
        let part = |(SplitPart { title, body, after }, number): (&SplitPart, usize)| {
            let after: Vec<String> = after.iter().map(usize::to_string).collect();
            let order = if after.is_empty() { String::new() } else { format!("After: {}\n\n", after.join(", ")) };
            format!("\n\n### {number}. {title}\n\n{order}{body}")
        };
        format!("{reason}{}", parts.iter().zip(1..).map(part).collect::<String>()).trim().into()
    }
}

impl SplitPart {
    /// `earlier` is the number of parts before this one.
    fn new(earlier: usize, heading: &str, text: &str) -> Result<SplitPart, String> {
        let words = Parser::new(heading).filter_map(|event| match event {
            Event::Text(text) => Some(text.to_string()),
            Event::Code(code) => Some(format!("`{code}`")),
            _ => None,
        });
        let title = one_line(&words.collect::<String>(), 250);
        let title = title.strip_prefix(&format!("{}. ", earlier + 1)).unwrap_or(&title).to_owned();
        let order = |line: &str| Some(line.replace('*', "").trim().to_lowercase().strip_prefix("after:")?.to_owned());
        let events = Parser::new(text).into_offset_iter();
        let code: Vec<_> = events.filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_)))).collect();
        let (mut orders, mut lines, mut end) = (Vec::new(), String::new(), 0);
        for line in text.split_inclusive('\n') {
            end += line.len();
            match order(line).filter(|_| !code.iter().any(|(_, block)| block.contains(&(end - 1)))) {
                Some(order) => orders.push(order),
                None => lines += line,
            }
        }
        let orders = orders.join(",");
        let numbers = orders.split([',', ' ', '.']).filter(|word| !["", "and", "none"].contains(word));
        let after: Option<Vec<usize>> =
            numbers.map(|word| word.parse().ok().filter(|number| (1..=earlier).contains(number))).collect();
        let body = lines.trim().to_owned();
        match after {
            _ if title.is_empty() || body.is_empty() => Err(format!("part {} needs a title and a text", earlier + 1)),
            None => Err(format!("`After:` in part {} may list only the numbers of earlier parts", earlier + 1)),
            Some(after) => Ok(SplitPart { title, body, after }),
        }
    }
}

impl Proposal {
    /// The comment that shows the proposal.
    pub fn comment(&self) -> String {
        let (what, effect) = match self.content {
            Proposed::Plan(_) => ("My plan", "I begin"),
            Proposed::Split { .. } => ("I propose to split this into smaller issues", "I open them"),
        };
        let version = if self.version > 1 { format!(" (version {})", self.version) } else { String::new() };
        format!(
            "**{what}{version}**\n\n{}\n\n---\n\n{effect} when someone with write access comments `/copilotd approve` \
             by itself. For a change, write `/copilotd` and what you want, and I post a new version.",
            self.content.as_markdown()
        )
    }

    /// Whether `comment` is [`Proposal::comment`], unedited.
    pub(crate) fn is_shown_by(&self, comment: &Activity) -> bool {
        marker::says(comment, &self.comment())
    }
}

impl Session {
    /// Whether nothing may be pushed until a plan has been approved.
    pub fn needs_plan(&self, policy: &Policy) -> bool {
        let is_ruled = || self.review.is_none() && policy.rule(&self.rule).is_some_and(|rule| rule.plans_first);
        self.conversation.planning.approved.is_none() && (self.conversation.planning.is_wanted || is_ruled())
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        self.conversation.planning.proposal.as_ref()
    }
}
