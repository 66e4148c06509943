# An eval set of Google's ADK, in snake case or camel case. Each invocation is a user's turn, the agent's
# steps (as events, or as lists of calls and results), and its reply.
sources:
  files:
    mapping:
      syntax: jmespath
      records: eval_cases || evalCases
      id: eval_id || evalId
      time: conversation[0].creation_timestamp || conversation[0].creationTimestamp
      user_id: session_input.user_id || sessionInput.userId
      messages: >-
        conversation[].[
          {role: 'user', parts: (user_content || userContent).parts},
          (intermediate_data.invocation_events || intermediateData.invocationEvents)[].content,
          (intermediate_data.intermediate_responses || intermediateData.intermediateResponses)[].{role: 'model', parts: [1]},
          (intermediate_data.tool_uses || intermediateData.toolUses)[].{role: 'model', parts: [{function_call: @}]},
          (intermediate_data.tool_responses || intermediateData.toolResponses)[].{role: 'tool', parts: [{function_response: @}]},
          (final_response || finalResponse).{role: 'model', parts: parts}
        ][][]
