-- The rule reads times or metadata, so the verdict goes when those change.
ALTER TABLE stored_verdicts ADD COLUMN reads_details BOOLEAN;

CREATE OR REPLACE VIEW current_verdicts AS
SELECT v.* EXCLUDE (reads_details), p.severity
FROM stored_verdicts v
JOIN current_policies p ON p.id = v.policy_id AND p.fingerprint = v.policy_fingerprint
JOIN stored_conversations c ON c.id = v.conversation_id AND c.content_hash = v.content_hash;
