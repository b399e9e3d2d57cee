//! The first page: the sessions, what they have used, and what is wrong.

use copilotd_core::BudgetMetric;
use copilotd_core::text::one_line;
use maud::{Markup, html};

use super::layout::{self, MAX_LINE_CHARS, badge, prose};
use super::view::{ComponentHealth, HealthReport, OverviewPage, SessionGroup, SessionGroupKind, SessionRow};
use super::{chart, session};

pub fn page(overview: &OverviewPage, charted: BudgetMetric) -> Markup {
    let waiting = overview.groups.iter().find(|group| group.kind == SessionGroupKind::NeedsPerson);
    let title = waiting.map_or("Sessions".into(), |group| format!("({}) Sessions", group.count));
    let content = html! {
        h1.unseen { "Sessions" }
        @if let count @ 1.. = overview.health.troubles.len() {
            p #alarm .banner.bad { a href="#health" { "Troubles right now: " (count) } }
        }
        #overview .columns {
            #sessions {
                @if overview.groups.is_empty() {
                    section #none { h2 { "No sessions" } p.card.faint { "An issue or pull request shows here once it matches a rule." } }
                }
                @for one in &overview.groups { (group(one)) }
            }
            aside { (usage(overview, charted)) (health(&overview.health)) }
        }
    };
    layout::page(&title, overview.is_paused, content)
}

fn group(SessionGroup { kind, count, rows }: &SessionGroup) -> Markup {
    let (id, heading) = match kind {
        SessionGroupKind::NeedsPerson => ("needs-you", "Needs you"),
        SessionGroupKind::Working => ("working", "Working"),
        SessionGroupKind::Queued => ("queued", "Queued"),
        SessionGroupKind::Ended => ("ended", "Ended"),
    };
    html! {
        section id=(id) {
            h2 { (heading) " " span.faint { (count) } }
            ul.card.rows { @for one in rows { (row(one)) } }
            @if *count > rows.len() {
                p.faint { "And " (count - rows.len()) " more. " code { "copilotd session list --all" } " shows them." }
            }
        }
    }
}

fn row(row: &SessionRow) -> Markup {
    html! {
        li id={ "row-" (row.id.0) } {
            a.title id={ "open-" (row.id.0) } href=(session::path(&row.id)) { bdi { (one_line(&row.title, MAX_LINE_CHARS)) } }
            (badge(row.status))
            p.faint { span.key { (one_line(&row.key, MAX_LINE_CHARS)) } " · " (row.updated) }
            p { (prose(&row.reason)) }
        }
    }
}

fn usage(overview: &OverviewPage, charted: BudgetMetric) -> Markup {
    let today = overview.days.last().map(|(_, spend)| *spend).unwrap_or_default();
    let limit = |measure: BudgetMetric| overview.daily_budget.0.get(&measure).map(|limit| measure.amount(*limit));
    let days: Vec<_> = overview.days.iter().map(|(date, spend)| (date.as_str(), spend.amount(charted))).collect();
    html! {
        section #usage {
            h2 { "Usage " span.faint { "today, in UTC" } }
            .card {
                nav.tiles aria-label="What the chart shows" {
                    @for measure in BudgetMetric::ALL {
                        a id={ "chart-" (measure.key()) } href={ "/?chart=" (measure.key()) "#usage" }
                            aria-current=[(measure == charted).then_some("true")] {
                            strong { (chart::short(today.amount(measure))) }
                            @if let Some(limit) = limit(measure) { " of " (chart::short(limit)) }
                            span { (measure.name()) }
                        }
                    }
                }
                (chart::bars(charted.name(), &days, limit(charted)))
            }
        }
    }
}

fn health(health: &HealthReport) -> Markup {
    let sources = health.sources.iter().map(|source| ("Source", &source.part));
    let plugins = health.plugins.iter().map(|plugin| ("Plugin", plugin));
    html! {
        section #health {
            h2 { "Health" }
            ul.card.rows {
                @for trouble in &health.troubles { li.trouble { p { (prose(trouble)) } } }
                @for (kind, ComponentHealth { name, about, problem }) in sources.chain(plugins).chain(health.bots.iter().map(|bot| ("Bot", bot))) {
                    li {
                        span { span.faint { (kind) " " } strong { (name) } }
                        @if problem.is_some() { span.badge.bad { "Failing" } } @else { span.badge.good { "OK" } }
                        @if !about.is_empty() { p.faint { (about) } }
                        @if let Some(problem) = problem { p { (prose(problem)) } }
                    }
                }
            }
        }
    }
}
