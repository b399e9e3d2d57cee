//! `plugin build`: compiles a Rust or Python project into a component.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use copilotd_config::{Home, check_plugin_name};
use copilotd_plugins::{into_component, sha256};
use copilotd_service::daemon::wiring::catalogue;
use copilotd_service::{Context, Failure, Result};
use serde_json::Value;

use crate::output::say;

/// In order of preference: only the first has a clock and standard output.
const TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Where the component goes. Default: NAME.wasm in the project's folder
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn execute(home: &Home, Args { folder, output }: Args) -> Result {
    let built = match (folder.join("Cargo.toml").exists(), folder.join("pyproject.toml").exists()) {
        (true, _) => rust(&folder)?,
        (_, true) => python(&folder)?,
        _ => {
            return Err(Failure::new(format!("{} has no Cargo.toml and no pyproject.toml", folder.display()))
                .hint("run this in a project that `copilotd plugin new` made"));
        }
    };
    let bytes = into_component(built)?;
    let plugin = catalogue(home)?.open(&folder.display().to_string(), bytes.clone()).await;
    let manifest = plugin.or_hint("a Rust plugin needs its `export_…!` macro")?.manifest;
    check_plugin_name(&manifest.name)?;
    let file = output.unwrap_or_else(|| folder.join(format!("{}.wasm", manifest.name)));
    fs::write(&file, &bytes).context(file.display())?;
    let (size, digest) = (bytes.len() >> 10, sha256(&bytes));
    say(format!("Built {}, a {} plugin of {size} KiB.\nSHA-256: {digest}", file.display(), manifest.kind));
    Ok(())
}

fn rust(folder: &Path) -> Result<Vec<u8>> {
    let no_rust = || Failure::new("Rust is not on the PATH").hint("install it with rustup");
    let mut installed = Vec::new();
    for target in TARGETS {
        let asking =
            Command::new("rustc").args(["--print", "target-libdir", "--target", target]).current_dir(folder).output();
        let libraries = String::from_utf8_lossy(&asking.map_err(|_| no_rust())?.stdout).trim().to_owned();
        installed.extend(fs::read_dir(libraries).is_ok_and(|mut entries| entries.next().is_some()).then_some(target));
    }
    let target = installed.first().ok_or_else(|| {
        Failure::new("this Rust cannot build for WebAssembly")
            .hint(format!("run `rustup target add {}`; {} will do too", TARGETS[0], TARGETS[1]))
    })?;
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--lib", "--message-format=json-render-diagnostics", "--target", target]);
    let output = cargo.current_dir(folder).stderr(Stdio::inherit()).output().map_err(|_| no_rust())?;
    if !output.status.success() {
        return Err(Failure::new("the build failed").hint("cargo says why above"));
    }
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(std::result::Result::ok);
    let files = messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let module = files.filter_map(|file| file.as_str().map(String::from)).filter(|file| file.ends_with(".wasm")).last();
    let module = module.ok_or("cargo built no .wasm file").or_hint(r#"set crate-type = ["cdylib"] under [lib]"#)?;
    fs::read(&module).context(module)
}

fn python(folder: &Path) -> Result<Vec<u8>> {
    let file = folder.join("pyproject.toml");
    let project: toml::Table = fs::read_to_string(&file).context(file.display())?.parse().context(file.display())?;
    let setting = |key: &str| {
        let found = project.get("tool").and_then(|tools| tools.get("copilotd")?.get(key)?.as_str());
        let found = found.ok_or_else(|| format!("{} has no `{key}` under [tool.copilotd]", file.display()));
        found.or_hint("`copilotd plugin new` writes an example")
    };
    let scratch = tempfile::tempdir().context("no scratch folder")?;
    let component = scratch.path().join("component.wasm");
    let mut command = Command::new("componentize-py");
    command.args(["--quiet", "--wit-path", setting("wit")?, "--world", setting("world")?]);
    command.args(["componentize", "app", "--output"]).arg(&component).current_dir(folder);
    let missing = |_| Failure::new("`componentize-py` is not on the PATH").hint("run `pip install componentize-py`");
    match command.status().map_err(missing)?.success() {
        true => fs::read(&component).context(component.display()),
        false => Err(Failure::new("the build failed").hint("componentize-py says why above")),
    }
}
