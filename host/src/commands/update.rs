//! `update`: checks for a newer release, and installs it.

use std::cmp::Ordering;

use copilotd_config::Home;
use copilotd_service::update::{InstalledProgram, ReleaseSource, SwapOutcome, this_version};
use copilotd_service::{Failure, Result};
use indicatif::{ProgressBar, ProgressStyle};
use semver::Version;

use crate::caller::Caller;
use crate::output::{self, say};

const OTHER_WAY: &str = "update it as you installed it, with cargo or your package manager";

#[derive(clap::Args)]
pub struct Args {
    /// Only say whether there is a newer version
    #[arg(long)]
    check: bool,
    /// Take a pre-release too
    #[arg(short, long)]
    pre_release: bool,
    /// Download and check the newer version, and change nothing
    #[arg(long, conflicts_with = "check")]
    dry_run: bool,
    /// With --check, print JSON
    #[arg(long, requires = "check")]
    json: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let installation = InstalledProgram::find()?;
    if args.check {
        return check(installation, args).await;
    }
    Caller::detect(home).require_operator("update copilotd")?;
    let installation = installation
        .ok_or_else(|| Failure::new("only a copilotd from install.sh or install.ps1 updates itself").hint(OTHER_WAY))?;
    let source = ReleaseSource::of(Some(&installation))?;
    let newest = source.newest(args.pre_release).await?;
    if let Some(why) = why_not(&newest) {
        say(why);
        return Ok(());
    }
    if args.dry_run || installation.staged().await.is_none_or(|staged| staged < newest) {
        let style = ProgressStyle::with_template("Downloading {wide_bar} {bytes}/{total_bytes}");
        let bar = ProgressBar::no_length().with_style(style.expect("it is a constant"));
        let progress = |done, total: Option<u64>| {
            bar.set_length(total.unwrap_or(done));
            bar.set_position(done);
        };
        let release = source.fetch(&newest, &installation.key, progress).await;
        bar.finish_and_clear();
        let release = release?;
        if args.dry_run {
            let program = installation.program.display();
            say(format!("Version {newest} is genuine, and would replace {program}. Nothing was changed."));
            return Ok(());
        }
        installation.stage(&release).await?;
    }
    say(match installation.swap().await? {
        SwapOutcome::Done(version) => format!("Updated from {} to {version}.", this_version()),
        SwapOutcome::NothingNewer => format!("Version {newest} or a later one has been installed meanwhile."),
        SwapOutcome::InUse => format!(
            "Version {} is staged, and is installed when the last daemon that runs from this program stops.\n\
             To do that now and keep the runs, for each home folder:\n  \
             copilotd stop --keep-runs\n  copilotd start      # or `copilotd service install`",
            installation.staged().await.unwrap_or(newest)
        ),
    });
    Ok(())
}

async fn check(installation: Option<InstalledProgram>, args: Args) -> Result {
    let newest = ReleaseSource::of(installation.as_ref())?.newest(args.pre_release).await?;
    if args.json {
        return output::json(&serde_json::json!({
            "version": this_version().to_string(),
            "newest": newest.to_string(),
            "available": why_not(&newest).is_none(),
            "updatesItself": installation.is_some(),
        }));
    }
    let how = match installation {
        None => OTHER_WAY,
        Some(_) if args.pre_release => "`copilotd update --pre-release` installs it",
        Some(_) => "`copilotd update` installs it",
    };
    say(why_not(&newest).unwrap_or_else(|| format!("Version {newest} is out, and this is {}; {how}.", this_version())));
    Ok(())
}

fn why_not(newest: &Version) -> Option<String> {
    let running = this_version();
    Some(match newest.cmp_precedence(&running) {
        Ordering::Greater => return None,
        Ordering::Equal => format!("This is {running}, the newest version."),
        Ordering::Less => format!("This is {running}. The source offers only {newest}, and an update never goes back."),
    })
}
