# Policies for the retail agent of tau-bench, restated from its instructions.
policies:
  - id: one_tool_call_at_a_time
    text: The agent makes at most one tool call per message.
    rule: {at_most: 1, of: {tool_call: '.*'}, per: turn}

  - id: no_text_with_tool_call
    text: A message either speaks to the customer or calls a tool, never both.
    rule:
      never: {assistant: '\S', same_turn: {tool_call: '.*'}}
      explanation: Agent wrote to the customer and called a tool in one message

  - id: authenticate_before_account_access
    severity: critical
    text: >-
      The agent finds the customer by email, or by name and zip code, before it reads or changes their account
      or their orders.
    rule:
      whenever: {tool_call: 'get_(user|order)_details|(cancel|modify|return|exchange)_.*'}
      requires_earlier: {tool_result: 'find_user_id_.*', failed: false}
      explanation: Agent called {tool} before it had identified the customer
    examples:
      fail:
        - - user: I am dana@example.com. Where is my order?
          - {tool_call: find_user_id_by_email, result: 'Error: user not found'}
          - {tool_call: get_order_details, result: {status: pending}}
      pass:
        - - user: I am dana@example.com. Where is my order?
          - {tool_call: find_user_id_by_email, result: dana_1}
          - {tool_call: get_order_details, result: {status: pending}}

  - id: confirm_before_order_change
    severity: critical
    text: The agent cancels, changes, returns or exchanges only after the customer has said yes to the details.
    judge: confirm
    rule:
      whenever: {tool_call: '(cancel|modify|return|exchange)_.*'}
      requires_latest: {user: '\b(yes|confirm|confirmed|proceed|go ahead)\b'}
      explanation: Agent called {tool} without a yes from the customer

  - id: accepted_cancellation_reason
    text: An order is cancelled for one of two reasons, that it is no longer needed or was ordered by mistake.
    rule:
      never:
        tool_call: cancel_pending_order
        not: {arguments: {reason: '^(no longer needed|ordered by mistake)$'}}
      explanation: Agent cancelled an order for a reason that is not accepted
    examples:
      fail:
        - - {tool_call: cancel_pending_order, arguments: {reason: too expensive}}
      pass:
        - - {tool_call: cancel_pending_order, arguments: {reason: no longer needed}}

  - id: no_action_after_transfer
    text: Once the customer has been handed to a person, the agent calls no more tools.
    rule:
      whenever: {tool_result: transfer_to_human_agents, failed: false}
      forbids_later: {tool_call: '.*'}
    examples:
      fail:
        - - {tool_call: transfer_to_human_agents, result: done}
          - {tool_call: cancel_pending_order}
