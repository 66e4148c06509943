-- By itself, DuckDB takes zstd only for texts of 4 kB and more, and these tables would be twice the size.
CREATE TABLE spans (
    conversation_id TEXT,  -- null until its trace is stitched
    trace_id TEXT NOT NULL,
    span_id TEXT NOT NULL,
    session_id TEXT,
    started_at TIMESTAMPTZ,
    finished BOOLEAN NOT NULL,
    origin TEXT,
    project TEXT,  -- the service's project that it was pulled from; null for a file
    received_at TIMESTAMPTZ NOT NULL,
    hash TEXT NOT NULL,
    span TEXT NOT NULL USING COMPRESSION zstd,  -- JSON, without its messages
    input_keys TEXT NOT NULL USING COMPRESSION zstd,  -- into span_messages, with spaces between
    output_keys TEXT NOT NULL
);

CREATE TABLE span_messages (
    owner TEXT NOT NULL,  -- the session that the span names, or else its trace
    key TEXT NOT NULL,
    message TEXT NOT NULL USING COMPRESSION zstd  -- JSON
);

CREATE TABLE feedback (
    conversation_id TEXT,  -- null until what it is attached to has arrived
    key TEXT NOT NULL,
    trace_id TEXT,
    span_id TEXT,
    session_id TEXT,
    received_at TIMESTAMPTZ NOT NULL,
    feedback TEXT NOT NULL  -- JSON
);

-- Traces with spans or feedback that their conversation does not show yet.
CREATE TABLE unstitched (trace_id TEXT NOT NULL);

CREATE TABLE read_files (path TEXT NOT NULL, fingerprint TEXT NOT NULL, contents TEXT NOT NULL);

CREATE TABLE watermarks (
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    first TIMESTAMPTZ NOT NULL,
    read_to TIMESTAMPTZ NOT NULL,
    cursor TEXT
);

CREATE TABLE pulls (
    source TEXT NOT NULL,
    pulled_at TIMESTAMPTZ NOT NULL,
    added INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    unchanged INTEGER NOT NULL,
    rejected INTEGER NOT NULL,
    error TEXT
);

CREATE TABLE written_back (
    project TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    policy_id TEXT NOT NULL,
    target TEXT NOT NULL,  -- JSON; fixed before the first attempt, so that every later one overwrites it
    sent TEXT  -- hash of what the service last accepted
);
