-- A sample or a cost cap checks suspects first, so rates count only a random share of what was checked.
-- A row says: of the conversations that a scoring could reach, it checked all whose md5(id) is below `cutoff`.
CREATE TABLE random_shares (
    policy_id TEXT NOT NULL,
    policy_fingerprint TEXT NOT NULL,
    judge TEXT NOT NULL,  -- its fingerprint; empty if no judge took part
    ingested_until TIMESTAMPTZ NOT NULL,
    ended_until TIMESTAMPTZ NOT NULL,
    cutoff TEXT NOT NULL
);

-- The conversations that count towards each policy's rates: all, for a policy with no row above.
CREATE VIEW rated_conversations AS
SELECT policy_id, conversation_id, release, seen_at
FROM (
    SELECT id AS policy_id, list(s) FILTER (s.policy_id IS NOT NULL) AS shares
    FROM current_policies LEFT JOIN random_shares s ON s.policy_id = id GROUP BY id
) CROSS JOIN (
    SELECT
        id AS conversation_id, md5(id) AS key, release, ingested_at,
        coalesce(started_at, ended_at, ingested_at) AS seen_at, coalesce(ended_at, started_at, '-infinity') AS ended
    FROM stored_conversations
)
WHERE shares IS NULL OR list_contains(
    [key < one.cutoff AND ingested_at <= one.ingested_until AND ended <= one.ended_until FOR one IN shares], true
);
