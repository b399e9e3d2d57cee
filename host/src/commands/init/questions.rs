//! A question is answered by its flag, or else by the user, or with `--yes` by its default.

use std::num::NonZeroU32;

use copilotd_service::{Failure, Result};
use serde_json::{Value, json};

use crate::output::{ask, say};

#[derive(Clone, Copy)]
pub struct Questions {
    pub are_asked: bool,
}

impl Questions {
    pub fn text(self, flag: Option<String>, question: &str, current: &str) -> Result<String> {
        match flag {
            None if self.are_asked => ask::text(question, current, |_| Ok(())),
            flag => Ok(echo(question, flag.as_deref().unwrap_or(current).trim())),
        }
    }

    pub fn required(self, flag: Option<String>, question: &str, current: &str, flag_name: &str) -> Result<String> {
        present(self.text(flag, question, current)?, flag_name)
    }

    /// A token is never taken from a flag, which other users of the machine can see.
    pub fn token(
        self,
        variable: Option<String>,
        question: &str,
        current: Option<&Value>,
        flag_name: &str,
    ) -> Result<Value> {
        let is_asked = variable.is_none() && self.are_asked;
        let typed = if is_asked { ask::secret(question, current.is_some())? } else { String::new() };
        match (variable, current) {
            (Some(name), _) => Ok(json!({ "env": name })),
            (None, Some(current)) if typed.is_empty() => Ok(current.clone()),
            (None, _) => present(typed, flag_name).map(Value::from),
        }
    }

    pub fn count(self, flag: Option<NonZeroU32>, question: &str, current: u32) -> Result<String> {
        let check =
            |typed: &str| typed.parse::<NonZeroU32>().map(drop).map_err(|_| "Type a whole number, 1 or more".into());
        match flag {
            None if self.are_asked => ask::text(question, &current.to_string(), check),
            flag => Ok(echo(question, &flag.map_or(current, u32::from).to_string())),
        }
    }

    pub fn list(self, flag: Option<Vec<String>>, question: &str, current: &[String]) -> Result<Vec<String>> {
        let items = match flag {
            None if self.are_asked => {
                let typed = ask::text(&format!("{question} (with commas between)"), &current.join(", "), |_| Ok(()))?;
                typed.split(',').map(String::from).collect()
            }
            flag => {
                let items = flag.unwrap_or_else(|| current.to_vec());
                echo(question, &items.join(", "));
                items
            }
        };
        Ok(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
    }

    pub fn one_of<T: Copy + PartialEq>(
        self,
        flag: Option<T>,
        question: &str,
        choices: &[(T, &str)],
        current: T,
    ) -> Result<T> {
        if flag.is_none() && self.are_asked {
            return ask::one_of(question, choices, current);
        }
        let answer = flag.unwrap_or(current);
        choices.iter().filter(|(value, _)| *value == answer).for_each(|(_, label)| drop(echo(question, label)));
        Ok(answer)
    }

    pub fn flag(self, flag: Option<bool>, question: &str, current: bool) -> Result<bool> {
        match flag {
            None if self.are_asked => ask::confirm(question, current),
            flag => self.one_of(flag, question.trim_end_matches('?'), &[(true, "yes"), (false, "no")], current),
        }
    }
}

fn present(answer: String, flag: &str) -> Result<String> {
    let missing = || Failure::usage("an answer is missing").hint(format!("give it with {flag}"));
    if answer.is_empty() { Err(missing()) } else { Ok(answer) }
}

fn echo(question: &str, answer: &str) -> String {
    say(format!("{question}: {answer}").trim_end());
    answer.into()
}
