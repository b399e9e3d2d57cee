//! Keeps the generated files in `docs/` in step with the code.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};

const REWRITE: &str = "COPILOTD_REWRITE_DOCS";

fn assert_current(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    if std::env::var_os(REWRITE).is_some() {
        fs::write(&path, generated).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|stored| stored == generated);
    assert!(is_current, "docs/{name} is out of date; run `{REWRITE}=1 cargo test --workspace reference::`");
}

fn describe(command: &Command, path: &str, page: &mut String) {
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    let about = command.get_long_about().or(command.get_about()).unwrap_or_default().to_string();
    *page += &format!("\n## {path}\n\n{}.\n\n```text\n{usage}\n```\n", about.trim_end_matches('.'));
    let aliases: Vec<String> = command.get_visible_aliases().map(|alias| format!("`{alias}`")).collect();
    if !aliases.is_empty() {
        *page += &format!("\nAlso called {}.\n", aliases.join(" and "));
    }
    let is_listed = |argument: &&Arg| !argument.is_hide_set() && argument.get_id() != "help";
    let rows: String = command.get_arguments().filter(is_listed).map(row).collect();
    if !rows.is_empty() {
        *page += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help") {
        describe(inner, &format!("{path} {}", inner.get_name()), page);
    }
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !choices.is_empty() && !argument.is_hide_possible_values_set() {
            meaning += &format!(". One of {}", choices.join(", "));
        }
        meaning.extend(argument.get_default_values().iter().map(|value| format!(". Default: `{}`", value.display())));
    }
    let short = argument.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
    format!("| {short}`{}` | {} |\n", argument.to_string().replace('|', "\\|"), meaning.replace('|', "\\|"))
}

#[test]
fn the_command_reference_is_current() {
    let mut command = crate::command_line();
    command.build();
    let mut page =
        String::from("# Command reference\n\nGenerated from the code. [Commands](commands.md) has what they share.\n");
    describe(&command, "copilotd", &mut page);
    assert_current("reference/cli.md", &page);
}

#[test]
fn the_config_schema_is_current() {
    assert_current("config.schema.json", &format!("{:#}\n", copilotd_config::published_schema()));
}
