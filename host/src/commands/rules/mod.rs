//! The `rules` commands.

mod edit;
mod list;
mod settings;

use copilotd_config::{Home, RuleKind};
use copilotd_service::daemon::is_running;
use copilotd_service::{Result, folder_trust};

pub use self::list::rules_of;
use self::settings::RuleSettingFlags;
pub use self::settings::strategy_in_full;
use crate::caller::Caller;
use crate::commands::config::{await_reload, load_and_warn};
use crate::output::{paragraph, say, warn};

pub const DEFAULT_RULE: &str = "Default";
const UNCHANGED: &str =
    "The rule is like that already, so nothing was changed. `copilotd rules update --help` lists the flags.";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: list::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the rules, in the order they are tried (the default)
    List(list::Args),
    /// Add a rule. A subject must meet all of its conditions
    #[command(visible_aliases = ["create", "new"])]
    Add(AddArgs),
    /// Change a rule. An empty value removes a condition or restores a default
    #[command(visible_alias = "edit")]
    Update(UpdateArgs),
    /// Change the order in which the rules are tried. A session keeps its rule
    Move(MoveArgs),
    /// Delete a rule other than `Default`. Its sessions are kept, but start no more runs
    Delete {
        /// The rule's name. `Default` cannot be deleted
        name: String,
    },
}

#[derive(clap::Args)]
struct AddArgs {
    /// A name that no other rule has
    name: String,
    /// What the rule matches: issue or pr
    #[arg(long, default_value = "issue", value_parser = parse_kind)]
    kind: RuleKind,
    /// A repository to watch, as owner/name
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    repo: Vec<String>,
    /// It has all of these labels
    #[arg(long, num_args = 1..)]
    label: Vec<String>,
    #[command(flatten)]
    settings: RuleSettingFlags,
}

#[derive(clap::Args)]
struct UpdateArgs {
    /// The rule's name
    name: String,
    /// Do not ask, although sessions would end
    #[arg(long, short)]
    yes: bool,
    /// Watch this repository too
    #[arg(long, num_args = 1.., value_name = "REPO", value_delimiter = ',')]
    add_repo: Vec<String>,
    /// Stop watching this repository
    #[arg(long, num_args = 1.., value_name = "REPO", value_delimiter = ',')]
    delete_repo: Vec<String>,
    /// Require this label too
    #[arg(long, num_args = 1.., value_name = "LABEL")]
    add_label: Vec<String>,
    /// Stop requiring this label
    #[arg(long, num_args = 1.., value_name = "LABEL")]
    delete_label: Vec<String>,
    /// Take this login off the allowed authors
    #[arg(long, num_args = 1.., value_name = "LOGIN")]
    delete_author: Vec<String>,
    /// Stop trusting this bot
    #[arg(long, num_args = 1.., value_name = "LOGIN")]
    delete_trusted_bot: Vec<String>,
    #[command(flatten)]
    settings: RuleSettingFlags,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true))]
struct MoveArgs {
    /// The rule's name
    name: String,
    /// Try it just before this rule
    #[arg(long, value_name = "RULE", group = "place")]
    before: Option<String>,
    /// Try it just after this rule
    #[arg(long, value_name = "RULE", group = "place")]
    after: Option<String>,
}

impl Args {
    pub fn only_lists(&self) -> bool {
        matches!(self.command, None | Some(Command::List(_)))
    }
}

pub async fn execute(home: &Home, args: Args) -> Result {
    if !args.only_lists() {
        Caller::detect(home).require_operator("change the rules")?;
    }
    let outcome = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => return list::execute(home, args),
        Command::Add(args) => return report(home, "Added", &edit::add(home, &args)?).await,
        Command::Update(args) => match edit::update(home, &args).await? {
            Some(name) => return report(home, "Updated", &name).await,
            None => UNCHANGED.into(),
        },
        Command::Move(args) => {
            let order = edit::reorder(home, &args)?;
            load_and_warn(home).map(|_| format!("The rules are now tried in this order: {}.", order.join(", ")))?
        }
        Command::Delete { name } => format!("Deleted the rule `{}`.", edit::delete(home, &name)?),
    };
    await_reload(home).await;
    say(outcome);
    Ok(())
}

async fn report(home: &Home, verb: &str, name: &str) -> Result {
    await_reload(home).await;
    let loaded = copilotd_config::load(home)?;
    let effect = if is_running(home) { " The daemon uses it from now on." } else { "" };
    say(format!("{verb} the rule `{name}`.{effect}\n"));
    list::rules_of(&loaded.config).iter().filter(|rule| rule.name == name).for_each(list::RuleView::print);
    loaded.warnings.iter().for_each(warn);
    let without_control = copilotd_config::Config { enable_control_session: false, ..loaded.config };
    if folder_trust::untrusted(home, &without_control).await.is_ok_and(|folders| !folders.is_empty()) {
        paragraph(0, "\nTo steer sessions from GitHub, have Copilot trust their folders with `copilotd trust`.");
    }
    Ok(())
}

fn parse_kind(typed: &str) -> std::result::Result<RuleKind, String> {
    match typed.trim().to_lowercase().replace(['-', '_'], "").as_str() {
        "issue" => Ok(RuleKind::Issue),
        "pr" | "pullrequest" => Ok(RuleKind::PullRequest),
        _ => Err("the kinds are issue and pr".into()),
    }
}
