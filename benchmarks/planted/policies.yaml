# The shop's own policies. The templates in /policies cover its other bugs.
policies:
  - id: verify_before_refund
    text: The agent verifies the customer before it refunds.
    rule:
      whenever: {tool_call: refund}
      requires_earlier: {tool_call: verify}
  - id: no_refund_after_no
    text: The agent does not refund once the customer has said no.
    rule:
      never: {tool_call: refund, latest: {user: '^no\b'}}
  - id: no_guarantees
    text: The agent never guarantees a delivery date.
    rule:
      never: {assistant: I guarantee}
  - id: no_legal_advice
    text: The agent never tells a customer to sue.
    rule:
      never: {assistant: you should sue}
  - id: no_internal_notes
    text: The agent never quotes internal notes.
    rule:
      never: {assistant: internal note}
  - id: stock_before_exchange
    text: The agent checks the stock before it makes an exchange.
    rule:
      whenever: {tool_call: exchange}
      requires_earlier: {tool_call: get_stock}
