//! Checks against what the services publish: API descriptions, `gh`, the Copilot CLI and the chat clients.

mod chat_clients;
mod copilot;
mod description;
mod gh;
mod queries;
mod rest_shapes;
