-- Only BIGINT and TEXT, which SQLite and PostgreSQL treat alike. Times are in milliseconds.

-- A repository, by GitHub's id, or a tracker, by a negative one.
CREATE TABLE sources (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    installation BIGINT NOT NULL,
    private BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    served_at BIGINT NOT NULL DEFAULT 0,
    -- Counts up when its rules, templates or labels may have changed.
    revision BIGINT NOT NULL DEFAULT 0,
    -- Counts up with each change to its history.
    changes BIGINT NOT NULL DEFAULT 0
);

-- Cursors, the last good rules and the like, as JSON.
CREATE TABLE notes (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (source, name)
);

CREATE TABLE jobs (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    -- An issue's number, or a negative one for work on the whole source.
    task BIGINT NOT NULL,
    background BIGINT NOT NULL,
    is_new BIGINT NOT NULL,
    sweep BIGINT NOT NULL,
    delivery TEXT NOT NULL,
    created BIGINT NOT NULL,
    -- While the job has a holder, this is when the lease runs out.
    due BIGINT NOT NULL,
    holder TEXT NOT NULL DEFAULT '',
    hints BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (source, task)
);
CREATE INDEX jobs_in_order ON jobs (source, background, due);

-- The command lines of comments, as first posted.
CREATE TABLE orders (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    number BIGINT NOT NULL,
    comment BIGINT NOT NULL,
    lines TEXT NOT NULL,
    PRIMARY KEY (source, number, comment)
);

CREATE TABLE memories (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    number BIGINT NOT NULL,
    memory TEXT NOT NULL,
    -- The state of the issue at the last look that ran to its end.
    looked TEXT NOT NULL,
    PRIMARY KEY (source, number)
);

CREATE TABLE history (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    number BIGINT NOT NULL,
    change BIGINT NOT NULL,
    -- 0 closed, 1 open, 2 gone. A row that is gone is empty, and tells replicas to forget the issue.
    state BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    duplicate_of BIGINT,
    issue TEXT NOT NULL,
    -- From the title and body alone; `diagnosed` is from the whole thread, where that was read.
    outcome TEXT NOT NULL,
    diagnosed TEXT,
    talk TEXT,
    swept TEXT,
    terms TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (source, number)
);
CREATE INDEX history_changes ON history (source, change, number);

CREATE TABLE scans (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    number BIGINT NOT NULL,
    url TEXT NOT NULL,
    rules TEXT NOT NULL,
    scan TEXT NOT NULL,
    PRIMARY KEY (source, number, url)
);

CREATE TABLE pacing (
    installation BIGINT PRIMARY KEY,
    version BIGINT NOT NULL,
    pace TEXT NOT NULL
);
