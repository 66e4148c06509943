ALTER TABLE stored_verdicts ADD COLUMN reason TEXT;
ALTER TABLE stored_verdicts ADD COLUMN cause_key TEXT;
ALTER TABLE stored_verdicts ADD COLUMN related_turn INTEGER;

-- Version 1 had all three only in the explanation, so this is the last place that reads its words.
UPDATE stored_verdicts SET reason = CASE
    WHEN decided_by = 'rule' THEN CASE
        WHEN explanation LIKE 'The conversation has no agent turn%' THEN 'no_agent_turn'
        WHEN explanation LIKE 'Cannot tell, because the arguments of %' THEN 'unreadable_arguments'
        ELSE 'incomplete'
    END
    WHEN explanation LIKE 'This policy needs a judge%' THEN 'no_judge'
    WHEN explanation LIKE '%The judge could not tell: %' THEN 'judge_unsure'
    WHEN regexp_matches(explanation, 'Stopped at the cost cap of |The cost cap cannot be kept') THEN 'over_budget'
    ELSE 'judge_failed'
END
WHERE status = 'error';

-- The words of `cause_keys._words`, with no slot. The classes are what Python takes for spaces and digits.
UPDATE stored_verdicts SET
    cause_key = ':' || array_to_string([
        trim(token, '.,:;''"')
        FOR token IN regexp_extract_all(split_part(explanation, ' (', 1), '[^\s\pZ\x0b\x1c-\x1f\x85]+')
        IF NOT regexp_full_match(trim(token, '.,:;''"'), '[\p{Nd}²³¹]+')
    ], ' '),
    related_turn = try_cast(
        regexp_extract(explanation, '.* \((?:see|previously given at|first at) turn (\d+)\)', 1) AS INTEGER
    )
WHERE status = 'fail' AND decided_by = 'rule';

-- Of the errors, only the judge's own "cannot tell" was ever kept as an opinion.
UPDATE opinions SET verdict = json_merge_patch(verdict, '{"reason": "judge_unsure"}')
WHERE (verdict ->> 'status') = 'error';

CREATE OR REPLACE VIEW current_verdicts AS
SELECT v.*, p.severity
FROM stored_verdicts v
JOIN current_policies p ON p.id = v.policy_id AND p.fingerprint = v.policy_fingerprint
JOIN stored_conversations c ON c.id = v.conversation_id AND c.content_hash = v.content_hash;

-- A label replaces a verdict that it disagrees with, as in `Label.applied_to`.
CREATE OR REPLACE VIEW verdicts AS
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
    if(l.status IS NULL, v.raw_reply, NULL) AS raw_reply,
    if(l.status IS NULL, v.reason, NULL) AS reason,
    if(l.status IS NULL, v.cause_key, NULL) AS cause_key,
    if(l.status IS NULL, v.related_turn, NULL) AS related_turn
FROM current_verdicts v
LEFT JOIN labels l ON l.content_hash = v.content_hash AND l.policy_id = v.policy_id AND (
    l.status != replace(v.status, 'not_applicable', 'pass') OR (l.turn_given AND l.turn != v.turn)
);
