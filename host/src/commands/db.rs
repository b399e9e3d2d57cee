//! `db copy` and `db backup`.

use std::path::{Path, PathBuf};

use copilotd_config::{Home, is_postgres_url};
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result, database};
use copilotd_store::DatabaseLocation;

use crate::caller::Caller;
use crate::output::{Terminal, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy everything into an empty database, and verify it. The present one is kept
    Copy {
        /// postgres://user@host/name, or sqlite:PATH
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Save the SQLite database to a new file, also while the daemon runs
    Backup {
        /// The new file
        file: PathBuf,
    },
}

pub async fn execute(home: &Home, command: Command) -> Result {
    use DatabaseLocation::{Postgres, Sqlite};
    Caller::detect(home).require_operator("copy the database")?;
    let queries = Queries::load(home, &Terminal).await?;
    if !queries.query(async |_| Ok(true)).await? {
        return Err(Failure::new(format!("there is no database at {} yet", queries.location))
            .hint("there is nothing to save; the daemon makes one when it first starts"));
    }
    match command {
        Command::Copy { to } => {
            let target = parse_target(to.trim())?;
            let rows = database::copy(&queries, &target, &Terminal).await?;
            say(format!("Copied all {rows} rows to {target}, and verified them."));
            say(match &target {
                Postgres(_) => "To use it, set `database.url` to its URL, and start the daemon.".into(),
                Sqlite(path) if *path == home.database() => {
                    "To use it, run `copilotd config --set database.url=`.".into()
                }
                Sqlite(_) => {
                    format!("To use it, move it to {}, and leave `database.url` unset.", home.database().display())
                }
            });
        }
        Command::Backup { file } => {
            let file = std::path::absolute(&file).context(file.display())?;
            database::back_up(&queries, &file).await?;
            say(format!("Saved {}.", file.display()));
        }
    }
    Ok(())
}

fn parse_target(typed: &str) -> Result<DatabaseLocation> {
    if is_postgres_url(typed) {
        return DatabaseLocation::postgres(typed.into()).context("--to");
    }
    let path = typed.strip_prefix("sqlite:").map(|path| path.strip_prefix("//").unwrap_or(path));
    let path = path.filter(|path| !path.is_empty()).ok_or_else(|| {
        Failure::usage("--to names no database").hint("write postgres://user@host/name, or sqlite:PATH")
    })?;
    Ok(DatabaseLocation::Sqlite(copilotd_config::resolve_path(&super::current_folder()?, Path::new(path))))
}
