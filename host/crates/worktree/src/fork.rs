//! Keeps a fork's settings for agents out of its checkout. They would run commands, or instruct the agent.

/// A pattern without a final slash also matches a link of that name.
const AGENT_SETTINGS: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .mcp.json .lsp.json \
    .claude .claude-plugin .codex .agents .copilot .plugin .gemini .opencode opencode.json opencode.jsonc .qwen QWEN.md";
const IN_GITHUB_FOLDER: &str = "mcp.json lsp.json hooks copilot copilot-instructions.md instructions prompts skills \
    agents extensions plugin allowed_models.txt";

/// Sparse-checkout patterns that hide the settings, so that they are not committed as deleted.
pub fn patterns() -> String {
    let in_github = IN_GITHUB_FOLDER.split_whitespace().map(|name| format!("**/.github/{name}"));
    let hidden = AGENT_SETTINGS.split_whitespace().map(String::from).chain(in_github);
    // `.github` stays only as a real folder. As a link it would bring the settings back under other names.
    format!("/*\n!.github\n.github/\n{}", hidden.map(|pattern| format!("!{pattern}\n")).collect::<String>())
}
