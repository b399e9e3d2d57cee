-- The one kind is 'stray-rescue', for an entry that names a rescue in another machine's clone.
ALTER TABLE timeline ADD COLUMN kind TEXT;
UPDATE timeline SET kind = 'stray-rescue' WHERE reason LIKE '% has saved unpushed work as refs/copilotd/rescue/%';

ALTER TABLE troubles ADD COLUMN polled_source TEXT;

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
