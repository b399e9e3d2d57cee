-- What the chat keeps as JSON: each channel's conversation and preferences, each bot's place in time, and the like.
CREATE TABLE chat_records (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- A row means that the message has been heard. It has a document only until it has been dealt with.
CREATE TABLE chat_messages (
    bot TEXT NOT NULL,
    channel TEXT NOT NULL,
    id TEXT NOT NULL,
    thread TEXT NOT NULL,
    written_at BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    document TEXT,
    PRIMARY KEY (bot, channel, id)
);

-- What is still to be posted in a session's thread.
CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE permission_answers (
    answered_at BIGINT NOT NULL,
    channel TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    user_id TEXT
);

CREATE TABLE agent_calls (
    chain_id TEXT NOT NULL,
    depth BIGINT NOT NULL,
    caller_bot TEXT NOT NULL,
    target_bot TEXT NOT NULL,
    target_agent TEXT,
    message_summary TEXT NOT NULL,
    response_summary TEXT,
    error TEXT,
    success BIGINT NOT NULL,
    duration_ms BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
