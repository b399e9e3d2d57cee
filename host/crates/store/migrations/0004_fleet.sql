-- From the counter `revisions`, so that a daemon can ask for what has changed, and write only over what it has read.
ALTER TABLE sessions ADD COLUMN revision BIGINT NOT NULL DEFAULT 1;
CREATE INDEX sessions_by_revision ON sessions (revision);

CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

-- Its times are by the database's clock. `incarnation` is another for each start of a daemon.
CREATE TABLE members (
    name TEXT PRIMARY KEY,
    incarnation TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    is_draining BIGINT NOT NULL,
    document TEXT NOT NULL
);

CREATE TABLE leases (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- What operators ask of sessions. A row goes when its verdict is stored.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

-- A row asks the session's machine to read its subject.
CREATE TABLE nudges (
    session_id TEXT PRIMARY KEY
);

-- A session as it was on a machine that has lost it, and still has its worktree.
CREATE TABLE strays (
    machine TEXT NOT NULL,
    session_id TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (machine, session_id)
);

DROP TABLE troubles;
CREATE TABLE troubles (
    machine TEXT NOT NULL,
    about TEXT NOT NULL,
    session_id TEXT,
    since BIGINT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (machine, about)
);
