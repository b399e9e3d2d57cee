//! Where the issues are. The clone that `init` runs in says so, unless a flag or the default rule does.

use std::path::PathBuf;

use copilotd_config::{Config, ConfigDraft, GITHUB, Home};
use copilotd_core::text::same_name;
use copilotd_service::{Context, Failure, Result, github_app};
use copilotd_worktree::{EnclosingClone, enclosing_clone};
use serde_json::{Value, json};

use super::questions::Questions;
use super::rules;
use crate::commands::current_folder;
use crate::output::{Terminal, paragraph, say};

const GITEA: &str = "gitea";
const LOCAL: &str = "local";
/// Within the home folder.
const TASK_FOLDER: &str = "tasks";
const TOKEN_HELP: &str = "Make a token in Gitea under Settings, Applications, with the scopes write:issue, \
    write:repository and read:user. It is saved in the config, which only you can read.";

#[derive(clap::Args)]
pub struct SourceFlags {
    /// Where the issues are: github, gitea, local for task files, or a source in the config. Default: going by this clone
    #[arg(long, value_name = "NAME", conflicts_with = "chat")]
    source: Option<String>,
    /// The server's address. Default: going by this clone
    #[arg(long, conflicts_with = "chat")]
    url: Option<String>,
    /// The variable that holds the token for Gitea, or with --chat the bot's token
    #[arg(long, value_name = "VARIABLE")]
    pub token_env: Option<String>,
    /// Make a GitHub App in your browser, and act as that. Name the organisation that owns the repositories, if one does
    #[arg(long, value_name = "ORGANISATION", num_args = 0..=1, conflicts_with_all = ["chat", "token_env"])]
    github_app: Option<Option<String>>,
}

pub struct SourceChoice {
    pub name: String,
    pub plugin: String,
    /// What is to be written under `sources.NAME`.
    settings: Vec<(&'static str, Value)>,
    /// The clone that `init` runs in and its repository, if that is one of this source's.
    pub here: Option<(PathBuf, String)>,
}

impl SourceFlags {
    /// `repos` are those that were named by a flag.
    pub async fn choose(
        self,
        home: &Home,
        config: &Config,
        repos: &[String],
        may_probe: bool,
        questions: Questions,
    ) -> Result<SourceChoice> {
        let here = enclosing_clone(&current_folder()?).await;
        let here = here.filter(|here| repos.is_empty() || repos.iter().any(|repo| same_name(repo, &repo_of(here))));
        let server = self.url.clone().or_else(|| server_of(here.as_ref()?));
        let known = config.sources.keys().find(|name| server.as_ref().is_some_and(|it| is_on(config, name, it)));
        let name = match (&self.source, rules::source(config).filter(|_| self.url.is_none()), known, &server) {
            (Some(typed), ..) => typed.trim().to_lowercase(),
            (None, Some(name), ..) | (None, None, Some(name), _) => name.clone(),
            (None, None, None, None) => if here.is_some() { LOCAL } else { GITHUB }.into(),
            (None, None, None, Some(server)) if may_probe && copilotd_plugins::is_gitea(server).await => {
                if config.sources.contains_key(GITEA) { host_of(server).replace(':', "-") } else { GITEA.into() }
            }
            (None, None, None, Some(server)) => {
                return Err(Failure::usage(format!("{server} is not known to be GitHub or Gitea"))
                    .hint("say which with --source and --url, or keep tasks in files with --source local"));
            }
        };
        let existing = config.sources.get(&name);
        let plugin = match existing {
            Some(source) => source.plugin.clone(),
            None if name == LOCAL => LOCAL.into(),
            None if name == GITEA || self.source.is_none() => GITEA.into(),
            None => {
                let others = config.sources.keys().map(String::as_str).filter(|name| ![GITEA, LOCAL].contains(name));
                let choices = others.chain([GITEA, LOCAL]).collect::<Vec<_>>().join(", ");
                return Err(
                    Failure::usage(format!("there is no source `{name}`")).hint(format!("the choices are {choices}"))
                );
            }
        };
        let mut settings = Vec::from_iter((existing.is_none() && name != plugin).then(|| ("plugin", json!(plugin))));
        let is_new_gitea = existing.is_none() && plugin == GITEA;
        let url = match is_new_gitea {
            true => {
                Some(questions.required(self.url, "Gitea's address", &server.clone().unwrap_or_default(), "--url")?)
            }
            false => self.url,
        };
        // A token is never taken from the environment unasked, since the clone has chosen the server.
        if is_new_gitea || self.token_env.is_some() {
            if self.token_env.is_none() && questions.are_asked {
                paragraph(0, TOKEN_HELP);
            }
            let question = "A token for Gitea";
            settings.push(("token", questions.token(self.token_env, question, None, "--token-env")?));
        }
        let is_own = |_: &EnclosingClone| {
            plugin == LOCAL || url.is_some() || server.as_ref().is_some_and(|it| is_on(config, &name, it))
        };
        let here = here.filter(is_own).map(|here| {
            let repo = if plugin == LOCAL { folder_name(&here) } else { repo_of(&here) };
            (here.clone, repo)
        });
        settings.extend(url.map(|url| ("url", json!(url))));
        settings.extend((existing.is_none() && plugin == LOCAL).then(|| ("folder", json!(TASK_FOLDER))));
        let mut choice = SourceChoice { name, plugin, settings, here };
        if let Some(organisation) = self.github_app {
            choice.set_up_app(home, organisation.as_deref()).await?;
        }
        Ok(choice)
    }
}

impl SourceChoice {
    async fn set_up_app(&mut self, home: &Home, organisation: Option<&str>) -> Result {
        if self.plugin != GITHUB {
            return Err(
                Failure::usage(format!("the source `{}` is not on GitHub", self.name)).hint("leave out --github-app")
            );
        }
        if organisation.is_some_and(|name| !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))) {
            return Err(Failure::usage("--github-app takes an organisation's login, as in the address of its page"));
        }
        let open = |link: &str| {
            say(format!("Open this in a browser on this machine: {link}"));
            let _ = open::that_detached(link);
        };
        let config = copilotd_config::try_edit(home, |draft| self.write(draft))?;
        let token = github_app::set_up(home, &config.sources[&self.name], organisation, open, &Terminal).await?;
        self.settings.push(("token", token));
        Ok(())
    }

    pub fn is_local(&self) -> bool {
        self.plugin == LOCAL
    }

    pub fn is_forge(&self) -> bool {
        [GITHUB, GITEA].contains(&self.plugin.as_str())
    }

    pub fn write(&self, draft: &ConfigDraft) -> Result {
        Ok(self.settings.iter().try_for_each(|(key, value)| draft.set(&["sources", &self.name, key], value.clone()))?)
    }

    /// Gives each repository its folder of task files, and returns those folders.
    pub fn make_task_folders(&self, config: &Config, base: &std::path::Path, repos: &[String]) -> Result<Vec<PathBuf>> {
        let folder =
            config.sources[&self.name].settings.get("folder").and_then(Value::as_str).filter(|_| self.is_local());
        let root = folder.map(|folder| copilotd_config::resolve_path(base, folder.as_ref()));
        let folders = root.iter().flat_map(|root| repos.iter().map(|repo| root.join(repo)));
        folders
            .map(|folder| std::fs::create_dir_all(&folder).context(folder.display()).map(|()| folder.clone()))
            .collect()
    }
}

/// An SSH address does not give the web server's, so that is a guess. A name without a dot may be an alias for GitHub.
fn server_of(here: &EnclosingClone) -> Option<String> {
    let by_ssh = |host: &str| {
        format!("https://{}", if host.contains('.') && !host.contains("github.com") { host } else { "github.com" })
    };
    here.web_server.clone().or_else(|| Some(by_ssh(&here.origin.as_ref()?.host)))
}

fn is_on(config: &Config, source: &str, server: &str) -> bool {
    let source = &config.sources[source];
    let url = source.settings.get("url").and_then(Value::as_str).or((source.plugin == GITHUB).then_some("github.com"));
    url.is_some_and(|url| same_name(host_of(url), host_of(server).trim_start_matches("www.")))
}

/// With its port.
fn host_of(url: &str) -> &str {
    url.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(url)
}

/// A server may be under a path of its own, which is no part of the repository's name.
fn repo_of(here: &EnclosingClone) -> String {
    let Some(origin) = &here.origin else { return folder_name(here) };
    origin.path.rmatch_indices('/').nth(1).map_or(origin.path.as_str(), |(at, _)| &origin.path[at + 1..]).into()
}

fn folder_name(here: &EnclosingClone) -> String {
    here.clone.file_name().unwrap_or_default().to_string_lossy().into()
}
