# A session log of the Codex CLI. Its response_item lines hold items of the Responses API.
sources:
  files:
    mapping:
      syntax: jmespath
      records: "[@][?type == 'response_item'].payload"
