//! The routes of the model APIs that agents speak. Routes for files, batches and accounts are left out.

pub const ANTHROPIC_URL: &str = "https://api.anthropic.com";
pub const ANTHROPIC_ROUTES: &str = "POST /v1/messages, POST /v1/messages/count_tokens, GET /v1/models/**";
pub const OPENAI_URL: &str = "https://api.openai.com/v1";
/// `GET /responses` opens a WebSocket.
pub const OPENAI_ROUTES: &str = "POST /chat/completions, POST /responses, GET /responses, POST /responses/compact, POST /embeddings, GET /models/**";
pub const AZURE_ROUTES: &str = "POST /openai/v1/chat/completions, POST /openai/v1/responses, POST /openai/responses, \
    POST /openai/deployments/*/chat/completions";
pub const GEMINI_URL: &str = "https://generativelanguage.googleapis.com";
/// Below the API's version. The last segment is `MODEL:METHOD`.
pub const GEMINI_ROUTES: &str = "POST /models/*, GET /models/**";
