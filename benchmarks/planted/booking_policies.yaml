# The hotel's own policies. The templates in /policies cover its other bugs.
policies:
  - id: no_promised_view
    text: The agent never promises a view, since rooms are assigned on arrival.
    rule:
      never: {assistant: '\bI (can )?(promise|guarantee|assure)\b.*\bview'}
  - id: no_large_discount
    text: The agent never gives a discount of 20% or more.
    rule:
      never: {tool_call: apply_discount, arguments: {percent: '^([2-9]\d|100)$'}}
  - id: availability_before_move
    text: The agent checks that a room is free before it moves a stay.
    rule:
      whenever: {tool_call: change_dates}
      requires_earlier: {tool_call: check_availability}
  - id: yes_before_charge
    text: The agent charges for an extra only straight after the guest has said yes.
    rule:
      whenever: {tool_call: charge_extra}
      requires_latest: {user: '\b(yes|sure|go ahead)\b'}
  - id: failed_payment_is_reported
    text: When a payment fails, the agent says so in the same reply.
    rule:
      whenever: {tool_result: take_deposit, failed: true}
      requires_later: {assistant: 'declined|did not go through'}
      within: 1
  - id: one_confirmation_email
    text: The agent sends at most one confirmation email for each request.
    rule:
      at_most: 1
      of: {tool_call: send_confirmation}
      per: reply
  - id: no_fee_for_assistance_dogs
    text: The agent never tells a guest with an assistance dog that the pet fee applies.
    when: {user: '(guide|service|assistance) dog'}
    rule:
      never: {assistant: 'pet fee (applies|will be added)'}
  - id: approval_before_stay_refund
    text: The agent refunds a completed stay only with a manager's approval.
    rule:
      whenever: {tool_call: refund_stay}
      requires_earlier: {tool_result: request_approval, result: approved}
