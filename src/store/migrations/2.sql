-- 1 if the service works on this source. A command that only reads a repository stores it with 0.
ALTER TABLE sources ADD COLUMN watched BIGINT NOT NULL DEFAULT 1;
