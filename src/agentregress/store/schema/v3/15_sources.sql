-- From this version on, `spans.input_keys` may name runs of messages: see span_messages.py. No table changes.
SELECT 1;
