# An Inspect log as JSON (inspect log dump FILE). Samples are numbered from 1 in every log, so each
# conversation is named by its sample's uuid where it has one.
sources:
  files:
    mapping:
      syntax: jmespath
      records: samples
      id: uuid || join('-', [to_string(id), to_string(epoch)])
      time: started_at
      messages: messages
