-- The conversations that an earlier release read. A later release whose readers change fills this table afresh.
CREATE TABLE earlier_readings (
    conversation_id TEXT NOT NULL,
    settled BOOLEAN NOT NULL,  -- this release has read it, or its file, again
    -- As in stored_conversations, from when it is replaced until its labels and incidents have followed.
    details TEXT,
    messages TEXT
);
INSERT INTO earlier_readings (conversation_id, settled)
SELECT id, false FROM stored_conversations UNION SELECT conversation_id, false FROM labels;

-- A record that is now given the id `read_as` is the conversation that was stored under another.
CREATE TABLE conversation_aliases (read_as TEXT NOT NULL, conversation_id TEXT NOT NULL);

DELETE FROM read_files;
