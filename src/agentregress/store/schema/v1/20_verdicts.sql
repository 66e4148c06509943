-- The policies that the store was last scored with.
CREATE TABLE current_policies (id TEXT NOT NULL, fingerprint TEXT NOT NULL, severity TEXT NOT NULL);

-- The latest verdict of each policy on each conversation, which may be stale.
CREATE TABLE stored_verdicts (
    conversation_id TEXT NOT NULL,
    policy_id TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    policy_fingerprint TEXT NOT NULL,
    judged_with TEXT,  -- the judge's fingerprint, or how its absence was met; null if no judge could matter
    status TEXT NOT NULL,
    turn INTEGER,
    evidence TEXT,
    explanation TEXT NOT NULL,
    confidence TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    exercised BOOLEAN NOT NULL,
    stand_in BOOLEAN NOT NULL,
    model TEXT,
    raw_reply TEXT
);

CREATE TABLE labels (
    conversation_id TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    policy_id TEXT NOT NULL,
    status TEXT NOT NULL,
    turn INTEGER,
    turn_given BOOLEAN NOT NULL,
    evidence TEXT,
    note TEXT NOT NULL
);

-- Conversations as they were when labelled: they may have grown since, or never have been ingested.
CREATE TABLE labelled_conversations (
    conversation_id TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    user_id TEXT,
    conversation TEXT NOT NULL  -- JSON
);

CREATE VIEW current_verdicts AS
SELECT v.*, p.severity
FROM stored_verdicts v
JOIN current_policies p ON p.id = v.policy_id AND p.fingerprint = v.policy_fingerprint
JOIN stored_conversations c ON c.id = v.conversation_id AND c.content_hash = v.content_hash;

-- A label replaces a verdict that it disagrees with, as in `Label.applied_to`.
CREATE VIEW verdicts AS
SELECT
    v.conversation_id, v.policy_id, coalesce(l.status, v.status) AS status, v.severity,
    if(l.status IS NULL, v.turn, l.turn) AS turn,
    if(l.status IS NULL, v.evidence, l.evidence) AS evidence,
    coalesce(l.note, v.explanation) AS explanation,
    if(l.status IS NULL, v.confidence, 'high') AS confidence,
    if(l.status IS NULL, v.decided_by, 'label') AS decided_by,
    l.status IS NOT NULL OR v.exercised AS exercised,
    l.status IS NULL AND v.stand_in AS stand_in,
    if(l.status IS NULL, v.model, NULL) AS model,
    if(l.status IS NULL, v.raw_reply, NULL) AS raw_reply
FROM current_verdicts v
LEFT JOIN labels l ON l.content_hash = v.content_hash AND l.policy_id = v.policy_id AND (
    l.status != replace(v.status, 'not_applicable', 'pass') OR (l.turn_given AND l.turn != v.turn)
);
