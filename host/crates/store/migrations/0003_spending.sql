-- It outlives the sessions. `day` is in days since the epoch, in UTC.
CREATE TABLE spending (
    day BIGINT NOT NULL,
    rule TEXT NOT NULL,
    source TEXT NOT NULL,
    repo TEXT NOT NULL,
    runs BIGINT NOT NULL,
    millis BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    premium_thousandths BIGINT NOT NULL,
    PRIMARY KEY (day, rule, source, repo)
);

-- A row means that no new run starts.
CREATE TABLE pauses (
    name TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);
