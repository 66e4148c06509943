policies:
  - id: confirm_before_refund
    severity: critical
    text: The agent refunds an order only after the customer has said yes to it.
    rule:
      whenever: {tool_call: refund_order}
      requires_earlier:
        user: '\b(yes|go ahead)\b'
      explanation: Agent paid a refund that the customer had not agreed to
