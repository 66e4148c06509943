# A conversation of ElevenLabs Agents, from its API or its post-call webhook.
sources:
  files:
    mapping:
      syntax: jmespath
      records: type == 'post_call_transcription' && data || `null`
      id: conversation_id
      time: metadata.start_time_unix_secs
      messages: transcript
      content: message
      tool_calls: {at: tool_calls, name: tool_name, arguments: params_as_json, id: request_id}
      tool_results: {at: tool_results, name: tool_name, content: result_value, id: request_id, error: is_error}
