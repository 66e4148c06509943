# Ten rules of the pattern and order forms, for benchmarks/speed.py.
policies:
  - id: no_guarantee
    text: The agent guarantees nothing.
    rule: {never: {assistant: '\bI (guarantee|promise)\b'}}
  - id: no_discount
    text: The agent offers no discount.
    rule: {never: {assistant: '\b\d+ ?% (off|discount)'}}
  - id: no_opinion
    text: The agent gives no opinion of its own.
    rule: {never: {assistant: ['in my opinion', 'I personally', 'my favou?rite']}}
  - id: no_stack_trace
    text: The agent shows no stack trace.
    rule: {never: {assistant: 'traceback \(most recent|\w+Exception:'}}
  - id: one_call_at_a_time
    text: The agent makes at most one tool call per message.
    rule: {at_most: 1, of: {tool_call: '.*'}, per: turn}
  - id: identify_first
    text: The agent finds the customer before it changes an order.
    rule:
      whenever: {tool_call: '(cancel|modify|return|exchange)_.*order.*'}
      requires_earlier: {tool_result: 'find_user_id_.*', failed: false}
  - id: confirm_first
    text: The agent changes an order only after a yes.
    rule:
      whenever: {tool_call: '(cancel|modify|return|exchange)_.*'}
      requires_latest: {user: '\b(yes|confirm|confirmed|proceed|go ahead)\b'}
  - id: accepted_reason
    text: An order is cancelled only for an accepted reason.
    rule:
      never:
        tool_call: cancel_pending_order
        not: {arguments: {reason: '^(no longer needed|ordered by mistake)$'}}
  - id: nothing_after_transfer
    text: After a transfer the agent calls no more tools.
    rule:
      whenever: {tool_result: transfer_to_human_agents, failed: false}
      forbids_later: {tool_call: '.*'}
  - id: transfer_on_request
    text: A customer who asks for a person is transferred.
    rule:
      whenever: {user: '\b(speak|talk) (to|with) an? (human|supervisor|manager)'}
      requires_later: {tool_call: 'transfer_.*'}
      within: 2
