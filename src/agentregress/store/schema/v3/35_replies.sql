-- What a model answered when it was asked to draft policies. `key` is a digest of the whole request.
CREATE TABLE model_replies (
    key TEXT NOT NULL,
    asked_at TIMESTAMPTZ NOT NULL,
    reply TEXT NOT NULL  -- JSON
);
