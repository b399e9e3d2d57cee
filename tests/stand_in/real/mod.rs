//! Checks against what GitHub publishes: its API descriptions, `gh` and the Copilot CLI.

mod copilot;
mod description;
mod gh;
mod queries;
mod rest_shapes;
