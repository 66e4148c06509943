-- What one model said about one policy on one conversation. `key` is a digest of all that it depends on.
CREATE TABLE opinions (
    key TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    user_id TEXT,  -- for `prune --user`: a file can be scored without being ingested
    judged_at TIMESTAMPTZ NOT NULL,
    verdict TEXT NOT NULL  -- JSON
);

-- Opinions that were ordered in a batch. A row goes when its reply has been read.
CREATE TABLE batched_opinions (
    key TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    user_id TEXT,  -- for `prune --user`: a file can be scored without being ingested
    batch_id TEXT NOT NULL,
    request_id TEXT NOT NULL,
    model TEXT NOT NULL,
    submitted_at TIMESTAMPTZ NOT NULL,
    reply TEXT  -- JSON; null until the batch has ended
);

CREATE TABLE model_spend (
    spent_at TIMESTAMPTZ NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,  -- judge, user or generate
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    dollars DOUBLE  -- null if unknown
);
