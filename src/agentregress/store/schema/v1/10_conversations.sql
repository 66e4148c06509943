-- Tables have no primary keys: an index slows bulk writes several times over, and the one writer keeps
-- keys unique itself. Queries from outside should use the views.
CREATE TABLE stored_conversations (
    id TEXT NOT NULL,
    content_hash TEXT NOT NULL,  -- of what verdicts depend on
    details_hash TEXT NOT NULL,
    started_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ,
    ingested_at TIMESTAMPTZ NOT NULL,  -- when it first arrived
    updated_at TIMESTAMPTZ NOT NULL,
    source TEXT,
    origin TEXT,
    user_id TEXT,
    release TEXT,
    turns INTEGER NOT NULL,
    bad_feedback BOOLEAN NOT NULL,
    details TEXT NOT NULL,  -- JSON: the conversation without its messages and origin
    messages TEXT NOT NULL  -- JSON, in OpenAI chat form
);

CREATE VIEW conversations AS
SELECT
    id, source, origin, started_at, ended_at, ingested_at, updated_at, turns, user_id, release,
    details ->> 'environment' AS environment,
    details ->> 'model' AS model,
    details ->> 'session_id' AS session_id,
    details ->> 'url' AS url,
    coalesce((details -> 'trace_ids')::TEXT[], []) AS trace_ids,
    coalesce((details -> 'tags')::TEXT[], []) AS tags,
    coalesce((details -> 'incomplete')::TEXT[], []) AS incomplete,
    details -> 'feedback' AS feedback,
    details -> 'metadata' AS metadata
FROM stored_conversations;

CREATE VIEW messages AS
SELECT
    conversation_id, turn,
    message ->> 'role' AS role,
    message ->> 'content' AS content,
    message -> 'tool_calls' AS tool_calls,
    message ->> 'tool_call_id' AS tool_call_id,
    message ->> 'name' AS name,
    coalesce((message ->> 'is_error')::BOOLEAN, false) AS is_error
FROM (
    SELECT id AS conversation_id, unnest(range(1, turns + 1)) AS turn, unnest(messages -> '$[*]') AS message
    FROM stored_conversations
);
