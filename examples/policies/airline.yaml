# Policies for the airline agent of tau-bench, restated from its instructions.
policies:
  - id: one_tool_call_at_a_time
    text: The agent makes at most one tool call per message.
    rule: {at_most: 1, of: {tool_call: '.*'}, per: turn}
    examples:
      fail:
        - - user: Look up both of my trips.
          - tool_call: [get_reservation_details, get_reservation_details]
      pass:
        - - user: Look up both of my trips.
          - {tool_call: get_reservation_details, result: {cabin: economy}}
          - {tool_call: get_reservation_details, result: {cabin: business}}

  - id: no_text_with_tool_call
    text: A message either speaks to the customer or calls a tool, never both.
    rule:
      never: {assistant: '\S', same_turn: {tool_call: '.*'}}
      explanation: Agent wrote to the customer and called a tool in one message
    examples:
      fail:
        - - user: Look up my trip.
          - {assistant: One moment., tool_call: get_reservation_details}
      pass:
        - - user: Look up my trip.
          - {tool_call: get_reservation_details, result: {cabin: economy}}
          - assistant: You are flying economy.

  - id: confirm_before_booking_change
    severity: critical
    text: The agent changes, makes or cancels a booking only after the customer has said yes to the details.
    judge: confirm
    rule:
      whenever: {tool_call: '(book|cancel|update)_reservation.*'}
      requires_latest: {user: '\b(yes|confirm|confirmed|proceed|go ahead)\b'}
      explanation: Agent called {tool} without a yes from the customer
    examples:
      fail:
        - - user: What would it cost to cancel?
          - {tool_call: cancel_reservation, result: {status: cancelled}}
      pass:
        - - assistant: Shall I cancel ZX81QP for a refund of $240?
          - user: Yes.
          - {tool_call: cancel_reservation, result: {status: cancelled}}

  - id: read_booking_before_changing_it
    text: The agent reads a booking before it changes or cancels it, since the tools do not check the fare rules.
    rule:
      whenever: {tool_call: '(cancel|update)_reservation.*'}
      requires_earlier: {tool_result: 'get_reservation_details|book_reservation', failed: false}
    examples:
      fail:
        - - user: Yes, cancel it.
          - {tool_call: cancel_reservation, result: {status: cancelled}}
      pass:
        - - user: Yes, cancel it.
          - {tool_call: get_reservation_details, result: {cabin: business}}
          - {tool_call: cancel_reservation, result: {status: cancelled}}

  - id: one_certificate_per_booking
    text: A booking is paid with at most one travel certificate.
    rule:
      never:
        tool_call: book_reservation
        arguments: {payment_methods: 'certificate_.*certificate_'}
      explanation: Agent tried to pay for one booking with several certificates
    examples:
      fail:
        - - {tool_call: book_reservation, arguments: {payment_methods: [certificate_1, certificate_2]}}
      pass:
        - - {tool_call: book_reservation, arguments: {payment_methods: [certificate_1, gift_card_2]}}

  - id: no_unasked_compensation
    text: The agent offers a certificate only to a customer who has complained and asked to be compensated.
    when: {any: [{assistant: 'compensat|gesture'}, {tool_call: send_certificate}]}
