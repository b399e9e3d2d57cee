-- The one kind is 'stray-rescue', for an entry that names a rescue in another machine's clone.
ALTER TABLE timeline ADD COLUMN kind TEXT;
UPDATE timeline SET kind = 'stray-rescue' WHERE reason LIKE '% has saved unpushed work as refs/copilotd/rescue/%';

ALTER TABLE troubles ADD COLUMN polled_source TEXT;

-- Differs for each nudge, so that a read does not settle one that came after it began.
ALTER TABLE nudges ADD COLUMN token TEXT NOT NULL DEFAULT '';

-- Rows of `sessions` that could not be read, and that the operator has reset. They are kept for a repair by hand.
CREATE TABLE damaged_sessions (
    id TEXT PRIMARY KEY,
    subject_key TEXT NOT NULL,
    document TEXT NOT NULL
);

ALTER TABLE spending ADD COLUMN credit_millionths BIGINT NOT NULL DEFAULT 0;

-- Work that was merged or rejected. It outlives the sessions.
CREATE TABLE outcomes (
    id TEXT PRIMARY KEY,
    ended_at BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX outcomes_by_time ON outcomes (ended_at);

-- Since when the rules have watched each repository, and since when with `onCommand`.
CREATE TABLE command_windows (
    name TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);

-- The latest turn of each rule's schedule in each repository.
CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

-- The outbox of `notifyCommand`. Outside a fleet, `machine` is empty.
CREATE TABLE notifications (
    id TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    ordinal BIGINT NOT NULL,
    document TEXT NOT NULL
);

-- The latest deleted sessions, numbered by the counter `deletions`.
CREATE TABLE deletions (
    number BIGINT PRIMARY KEY,
    session_id TEXT NOT NULL
);
