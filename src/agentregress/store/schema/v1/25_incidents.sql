CREATE TABLE stored_incidents (
    id TEXT NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    mark TEXT,  -- fixed or ignored
    fixed_at TIMESTAMPTZ,
    test_id TEXT,
    test_path TEXT
);

-- What each incident is recognised by. Hashes only, so it outlives the conversations that it came from.
CREATE TABLE incident_wordings (number INTEGER NOT NULL, wording TEXT NOT NULL);

-- A row counts only while its verdict is a failure at that turn.
CREATE TABLE incident_members (
    conversation_id TEXT NOT NULL,
    policy_id TEXT NOT NULL,
    turn INTEGER NOT NULL,
    incident_id TEXT NOT NULL,
    wording INTEGER NOT NULL
);

-- What people have been told. Marking an incident fixed clears it, so that each return is told once.
CREATE TABLE incident_news (incident_id TEXT NOT NULL, news TEXT NOT NULL);

CREATE VIEW violations AS
SELECT
    m.incident_id, v.*, m.wording, c.release,
    coalesce(c.started_at, c.ended_at, c.ingested_at) AS seen_at,
    json_exists(c.details, '$.incomplete') AS incomplete
FROM verdicts v
JOIN incident_members m USING (conversation_id, policy_id, turn)
JOIN stored_conversations c ON c.id = v.conversation_id
WHERE v.status = 'fail';
