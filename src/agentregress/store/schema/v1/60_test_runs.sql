-- One row for each time that a suite was replayed.
CREATE TABLE stored_suite_runs (
    id TEXT NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    saved_at TIMESTAMPTZ NOT NULL,  -- the order of the history: a merged run follows its shards
    exit_code INTEGER NOT NULL,
    details TEXT NOT NULL  -- JSON: the result without its tests
);

CREATE TABLE stored_test_results (
    suite_run_id TEXT NOT NULL,
    place INTEGER NOT NULL,
    test_id TEXT NOT NULL,
    origin TEXT,  -- of the test: what its transcripts were derived from
    details TEXT NOT NULL,  -- JSON: the result without its runs
    runs TEXT NOT NULL  -- JSON: each run with its transcript, verdicts and latency
);

CREATE VIEW suite_runs AS
SELECT
    id, started_at, saved_at, exit_code,
    details ->> 'commit' AS commit,
    details ->> 'gate' AS gate,
    (details ->> 'seconds')::DOUBLE AS seconds,
    (details ->> '$.usage.input_tokens')::BIGINT AS input_tokens,
    (details ->> '$.usage.output_tokens')::BIGINT AS output_tokens,
    (details ->> '$.usage.dollars')::DOUBLE AS dollars
FROM stored_suite_runs;

CREATE VIEW test_results AS
SELECT
    suite_run_id, test_id,
    details ->> 'status' AS status,
    details ->> 'severity' AS severity,
    (details ->> 'runs_passed')::INTEGER AS runs_passed,
    (details ->> 'runs_errored')::INTEGER AS runs_errored,
    (details ->> 'runs_total')::INTEGER AS runs_total,
    list_avg((runs ->> '$[*].agent_seconds')::DOUBLE[]) AS agent_seconds_per_run
FROM stored_test_results;
