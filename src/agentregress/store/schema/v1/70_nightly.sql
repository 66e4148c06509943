CREATE TABLE nights (
    started_at TIMESTAMPTZ NOT NULL,
    exit_code INTEGER,  -- null while it runs, and if it was killed
    conversations INTEGER NOT NULL DEFAULT 0,  -- added or updated
    news INTEGER NOT NULL DEFAULT 0,
    new_tests INTEGER NOT NULL DEFAULT 0,
    dollars DOUBLE
);

-- What has been delivered. An incident is told of once when it is found, and once more after each fix.
CREATE TABLE alerts (incident_id TEXT NOT NULL, fixed_at TIMESTAMPTZ, channel TEXT NOT NULL);

-- End users who were erased, by the SHA-256 of their id, so that a source cannot bring them back.
CREATE TABLE erasures (user_hash TEXT NOT NULL, erased_at TIMESTAMPTZ NOT NULL);

-- One row, once `watch` has run.
CREATE TABLE first_watch (started_at TIMESTAMPTZ NOT NULL);

-- Failing conversations that `watch` has reported, or that failed before it first ran.
CREATE TABLE watched_failures (conversation_id TEXT NOT NULL);
