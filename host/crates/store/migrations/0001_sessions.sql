-- Only BIGINT and TEXT, so that PostgreSQL can run this too. Times are epoch milliseconds.

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    subject_key TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    -- These two repeat the document, so that a list need not read what it does not show.
    short_key TEXT NOT NULL,
    standing TEXT NOT NULL,
    document TEXT NOT NULL
);

CREATE INDEX sessions_by_short_key ON sessions (short_key);
CREATE INDEX sessions_by_standing ON sessions (standing, created_at, LENGTH(subject_key), subject_key);

CREATE TABLE timeline (
    session_id TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (session_id, ordinal)
);

CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    destination TEXT NOT NULL,
    body TEXT NOT NULL,
    attempts BIGINT NOT NULL
);

CREATE TABLE verdicts (
    request_id TEXT PRIMARY KEY,
    decided_at BIGINT NOT NULL,
    refusal TEXT
);

CREATE TABLE positions (
    source TEXT NOT NULL,
    repo TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (source, repo)
);

CREATE TABLE source_health (
    source TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE troubles (
    about TEXT PRIMARY KEY,
    session_id TEXT,
    since BIGINT NOT NULL,
    message TEXT NOT NULL
);

-- A row means that the .NET tool's state.json has been imported. It keeps that file's text.
CREATE TABLE imports (
    name TEXT PRIMARY KEY,
    imported_at BIGINT NOT NULL,
    document TEXT NOT NULL
);
