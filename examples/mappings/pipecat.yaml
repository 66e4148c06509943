# The audit log of EVA, which runs Pipecat agents. An llm_call entry is a draft that was not spoken.
sources:
  files:
    mapping:
      messages: transcript
      time: transcript.0.timestamp
      role: message_type
      content: value
      skip: [llm_call]
      tool_calls: {type: tool_call, name: value.tool, arguments: value.parameters}
      tool_results: {type: tool_response, name: value.tool, content: value.response}
