-- A copy of the answers that were taught in each issue, as JSON. GitHub has the originals.
CREATE TABLE lessons (
    source BIGINT NOT NULL REFERENCES sources ON DELETE CASCADE,
    number BIGINT NOT NULL,
    -- When the issue had last changed as they were read.
    updated BIGINT NOT NULL,
    lessons TEXT NOT NULL,
    PRIMARY KEY (source, number)
);
