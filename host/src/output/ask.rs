//! Questions for whoever typed the command.

use std::io::{self, IsTerminal};

use copilotd_core::text::printable;
use copilotd_service::{Context, Result};
use copilotd_system::Interrupts;
use dialoguer::theme::{ColorfulTheme, SimpleTheme, Theme};
use dialoguer::{Confirm, Input, MultiSelect, Password, Select};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Without a terminal it reads a line, and anything but a yes is a no.
pub fn confirm(question: &str, default: bool) -> Result<bool> {
    if !is_possible() {
        eprintln!("{} [y/N] (a script can pass --yes)", printable(question));
        let answer = io::stdin().lines().next().transpose().context("the answer cannot be read")?;
        return Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"));
    }
    let theme = prepare();
    let confirm = Confirm::with_theme(&*theme).with_prompt(printable(question));
    answered(confirm.default(default).wait_for_newline(true).interact())
}

/// Enter keeps `current`, and `-` clears it.
pub fn text(question: &str, current: &str, check: impl Fn(&str) -> std::result::Result<(), String>) -> Result<String> {
    let theme = prepare();
    let input = Input::with_theme(&*theme).with_prompt(question).allow_empty(true);
    let input = if current.is_empty() { input } else { input.default(printable(current)) };
    let typed = answered(input.validate_with(|typed: &String| check(typed.trim())).interact_text())?;
    Ok(if typed.trim() == "-" { "" } else { typed.trim() }.into())
}

/// Asks for text that is not shown as it is typed.
pub fn secret(question: &str, may_be_empty: bool) -> Result<String> {
    let theme = prepare();
    let password = Password::with_theme(&*theme).with_prompt(question).allow_empty_password(may_be_empty);
    Ok(answered(password.interact())?.trim().into())
}

pub fn one_of<T: Copy + PartialEq>(question: &str, choices: &[(T, &str)], current: T) -> Result<T> {
    let theme = prepare();
    let position = choices.iter().position(|(value, _)| *value == current).unwrap_or(0);
    let select = Select::with_theme(&*theme).with_prompt(question).items(choices.iter().map(|(_, label)| label));
    answered(select.default(position).interact()).map(|chosen| choices[chosen].0)
}

/// Each choice comes with whether it is ticked at first. Returns the positions of those ticked in the end.
pub fn some_of(question: &str, choices: &[(String, bool)]) -> Result<Vec<usize>> {
    let theme = prepare();
    let select = MultiSelect::with_theme(&*theme).with_prompt(question).max_length(15).report(false);
    answered(select.items_checked(choices.iter().map(|(label, ticked)| (printable(label), *ticked))).interact())
}

/// From the first question on, Ctrl+C leaves through [`quit`].
fn prepare() -> Box<dyn Theme> {
    if let Ok(mut interrupts) = Interrupts::listen() {
        tokio::spawn(async move {
            interrupts.next().await;
            quit()
        });
    }
    match anstream::AutoStream::choice(&io::stderr()) {
        anstream::ColorChoice::Never => Box::new(SimpleTheme),
        _ => Box::new(ColorfulTheme::default()),
    }
}

fn answered<T>(answer: dialoguer::Result<T>) -> Result<T> {
    match answer {
        Err(dialoguer::Error::IO(error)) if error.kind() == io::ErrorKind::Interrupted => quit(),
        answer => answer.context("the answer cannot be read"),
    }
}

/// Shows the cursor again, which an open question hides, and exits.
fn quit() -> ! {
    let _only_once = io::stderr().lock();
    let _ = dialoguer::console::Term::stderr().show_cursor();
    eprintln!("\nInterrupted.");
    std::process::exit(1)
}
