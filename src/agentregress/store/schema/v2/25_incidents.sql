-- The version of its policy under which the member's cause was last looked at.
ALTER TABLE incident_members ADD COLUMN policy_fingerprint TEXT;

CREATE OR REPLACE VIEW violations AS
SELECT
    m.incident_id, v.*, m.wording, c.release,
    coalesce(c.started_at, c.ended_at, c.ingested_at) AS seen_at,
    json_exists(c.details, '$.incomplete') AS incomplete
FROM verdicts v
JOIN incident_members m USING (conversation_id, policy_id, turn)
JOIN stored_conversations c ON c.id = v.conversation_id
WHERE v.status = 'fail';
