# Harbor's Agent Trajectory Interchange Format. A step holds its calls and their results.
sources:
  files:
    mapping:
      id: session_id
      time: steps.0.timestamp
      messages: steps
      role: source
      content: message
      tool_calls: {at: tool_calls, name: function_name, arguments: arguments, id: tool_call_id}
      tool_results: {at: observation.results, content: content, id: source_call_id}
