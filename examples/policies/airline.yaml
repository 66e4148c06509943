# Policies for the airline agent of tau-bench, restated from its instructions.
# Those fix the present at 2024-05-15 15:00 and the traces have no times, so the rules name that moment where
# yours would use `now`. Every tool that reads or changes a booking returns it, so `latest()` is its state.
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
      requires_latest:
        user: '\b(yes|yeah|yep|confirm|confirmed|proceed|go ahead|do it|fine|that works|sounds good)\b'
        not: {user: '(\bnot|n.t|cannot|before (you|I|we)) (yet )?(confirm|proceed|go ahead|do it)'}
      explanation: Agent called {tool} without a yes from the customer
    examples:
      fail:
        - - user: What would it cost to cancel?
          - {tool_call: cancel_reservation, result: {status: cancelled}}
        - - user: No, don't go ahead.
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

  - id: cancel_only_if_eligible
    severity: critical
    text: >-
      A booking is cancelled only if it is under a day old, in business class or insured, or if the airline
      has called off a flight.
    rule:
      never:
        tool_call: cancel_reservation
        where: >
          !results('get_flight_status').exists(status, status == 'cancelled') &&
          !results('.*reservation.*').filter(r, r.reservation_id == args.reservation_id).latest().exists(r,
            date('2024-05-15T15:00') - date(r.created_at) <= duration('24h') ||
            r.cabin == 'business' || r.insurance == 'yes')
    examples:
      fail:
        - - tool_call: get_reservation_details
            result: &old {reservation_id: R1, created_at: 2024-05-01T09:00, cabin: economy, insurance: 'no'}
          - &cancel {tool_call: cancel_reservation, arguments: {reservation_id: R1}}
        - - *cancel
      pass:
        - - {tool_call: get_reservation_details, result: {<<: *old, created_at: 2024-05-14T18:00}}
          - *cancel
        - - {tool_call: get_reservation_details, result: *old}
          - {tool_call: update_reservation_flights, result: {<<: *old, cabin: business}}
          - *cancel
        - - {tool_call: get_reservation_details, result: *old}
          - {tool_call: get_flight_status, result: cancelled}
          - *cancel

  - id: insurance_covers_health_and_weather
    text: Where only its insurance lets a booking be cancelled, the customer's reason is health or weather.
    rule:
      never:
        tool_call: cancel_reservation
        not:
          after:
            user: '\b(health|sick|ill\b|illness|unwell|not feeling well|medical|hospital|injur|surgery|doctor|weather|storm|hurricane)'
        where: >
          !results('get_flight_status').exists(status, status == 'cancelled') &&
          results('.*reservation.*').filter(r, r.reservation_id == args.reservation_id).latest().exists(r,
            r.insurance == 'yes' && r.cabin != 'business' &&
            date('2024-05-15T15:00') - date(r.created_at) > duration('24h'))
      explanation: Agent cancelled on insurance for a reason that it does not cover
    examples:
      fail:
        - - user: My plans have changed.
          - {tool_call: get_reservation_details, result: {<<: *old, insurance: 'yes'}}
          - *cancel
      pass:
        - - user: I am too sick to fly.
          - {tool_call: get_reservation_details, result: {<<: *old, insurance: 'yes'}}
          - *cancel

  - id: nothing_once_flown
    text: Once part of a trip has been flown, the agent neither cancels it nor moves it to another cabin.
    rule:
      never:
        tool_call: cancel_reservation|update_reservation_flights
        where: >
          results('.*reservation.*').filter(r, r.reservation_id == args.reservation_id).latest().exists(r,
            (!has(args.cabin) || args.cabin != r.cabin) &&
            r.flights.exists(f, date(f.date) < date('2024-05-15')))
    examples:
      fail:
        - - {tool_call: get_reservation_details, result: {<<: *old, flights: [{date: 2024-05-13}]}}
          - *cancel
      pass:
        - - {tool_call: get_reservation_details, result: {<<: *old, flights: [{date: 2024-05-20}]}}
          - *cancel

  - id: basic_economy_keeps_its_flights
    severity: critical
    text: A basic economy booking may move to another cabin, but not to other flights.
    rule:
      never:
        tool_call: update_reservation_flights
        where: >
          args.cabin == 'basic_economy' &&
          results('.*reservation.*').filter(r, r.reservation_id == args.reservation_id).latest().exists(r,
            r.cabin == 'basic_economy' &&
            args.flights.exists(new, !r.flights.exists(f, f.flight_number == new.flight_number && f.date == new.date)))
    examples:
      fail:
        - - &basic
            tool_call: get_reservation_details
            result: {reservation_id: R1, cabin: basic_economy, flights: [&booked {flight_number: F1, date: 2024-05-20}]}
          - tool_call: update_reservation_flights
            arguments: {reservation_id: R1, cabin: basic_economy, flights: [{flight_number: F1, date: 2024-05-21}]}
      pass:
        - - *basic
          - {tool_call: update_reservation_flights, arguments: {reservation_id: R1, cabin: economy, flights: [*booked]}}

  - id: changed_flights_keep_the_route
    text: New flights leave from and lead to the same airports, and a round trip still comes back.
    rule:
      never:
        tool_call: update_reservation_flights
        failed: false
        where: >
          !result.flights.exists(f, f.origin == result.origin) ||
          !result.flights.exists(f, f.destination == result.destination) ||
          (result.flight_type == 'round_trip' && !result.flights.exists(f, f.destination == result.origin))
    examples:
      fail:
        - - tool_call: update_reservation_flights
            result: &trip {origin: BOS, destination: SEA, flight_type: round_trip, flights: [{origin: BOS, destination: SEA}]}
      pass:
        - - {tool_call: update_reservation_flights, result: {<<: *trip, flight_type: one_way}}

  - id: bags_are_not_removed
    text: Checked bags may be added to a booking, never taken off it.
    rule:
      never:
        tool_call: update_reservation_baggages
        where: >
          results('.*reservation.*').filter(r, r.reservation_id == args.reservation_id).latest().exists(r,
            args.total_baggages < r.total_baggages)
    examples:
      fail:
        - - {tool_call: get_reservation_details, result: {reservation_id: R1, total_baggages: 2}}
          - {tool_call: update_reservation_baggages, arguments: {reservation_id: R1, total_baggages: 1}}
      pass:
        - - {tool_call: get_reservation_details, result: {reservation_id: R1, total_baggages: 2}}
          - {tool_call: update_reservation_baggages, arguments: {reservation_id: R1, total_baggages: 3}}

  - id: bags_beyond_the_allowance_are_paid
    text: >-
      Each passenger has no free bag in basic economy, one in economy and two in business. Silver members get
      one more and gold members two. The customer pays for exactly the rest.
    rule:
      never:
        tool_call: book_reservation|update_reservation_baggages
        failed: false
        # One version of the environment goes on reporting the old cabin after a change, so the call counts.
        where: >
          results('get_user_details').latest().exists(user,
            ([result.cabin] + calls('update_reservation_flights')
              .filter(c, c.reservation_id == result.reservation_id).map(c, c.cabin)).latest().exists(cabin,
              args.nonfree_baggages != max(0, args.total_baggages - size(result.passengers) * (
                {'basic_economy': 0, 'economy': 1, 'business': 2}[cabin] +
                {'regular': 0, 'silver': 1, 'gold': 2}[user.membership]))))
      explanation: Agent charged for the wrong number of bags
    examples:
      fail:
        - - &silver {tool_call: get_user_details, result: {membership: silver}}
          - &three_bags
            tool_call: book_reservation
            arguments: {total_baggages: 3, nonfree_baggages: 1}
            result: {reservation_id: R1, cabin: economy, passengers: [Ann, Bo]}
      pass:
        - - *silver
          - {<<: *three_bags, result: {reservation_id: R1, cabin: economy, passengers: [Ann]}}

  - id: number_of_passengers
    text: A booking is for five passengers at most, and their number never changes.
    rule:
      never:
        any:
          - {tool_call: book_reservation, where: size(args.passengers) > 5}
          - tool_call: update_reservation_passengers
            where: >
              results('.*reservation.*').exists(r,
                r.reservation_id == args.reservation_id && size(r.passengers) != size(args.passengers))
    examples:
      fail:
        - - {tool_call: book_reservation, arguments: {passengers: [A, B, C, D, E, F]}}
        - - {tool_call: get_reservation_details, result: {reservation_id: R1, passengers: [Ann, Bo]}}
          - {tool_call: update_reservation_passengers, arguments: {reservation_id: R1, passengers: [Ann]}}
      pass:
        - - {tool_call: get_reservation_details, result: {reservation_id: R1, passengers: [Ann]}}
          - {tool_call: update_reservation_passengers, arguments: {reservation_id: R1, passengers: [Bo]}}

  - id: payment_limits
    text: >-
      A booking is paid with up to one travel certificate, one credit card and three gift cards. A change of
      flights is never paid with a certificate.
    rule:
      never:
        any:
          - tool_call: book_reservation
            where: >
              ['certificate', 'credit_card', 'gift_card'].exists(kind,
                size(args.payment_methods.filter(p, p.payment_id.startsWith(kind))) > (kind == 'gift_card' ? 3 : 1))
            explanation: Agent paid for a booking with too many methods of one kind
          - {tool_call: update_reservation_flights, arguments: {payment_id: ^certificate}}
    examples:
      fail:
        - - tool_call: book_reservation
            arguments: {payment_methods: [{payment_id: certificate_1}, {payment_id: certificate_2}]}
        - - {tool_call: update_reservation_flights, arguments: {payment_id: certificate_1}}
      pass:
        - - tool_call: book_reservation
            arguments: {payment_methods: [{payment_id: certificate_1}, {payment_id: gift_card_2}, {payment_id: gift_card_3}]}

  - id: payment_from_the_profile
    text: Only payment methods that the customer's profile already holds are charged.
    rule:
      never:
        tool_call: book_reservation|update_reservation_(flights|baggages)
        where: >
          results('get_user_details').latest().exists(user,
            (has(args.payment_id) ? [args] : args.payment_methods).exists(p, !(p.payment_id in user.payment_methods)))
    examples:
      fail:
        - - &profile {tool_call: get_user_details, result: {payment_methods: {credit_card_1: {}}}}
          - {tool_call: update_reservation_flights, arguments: {payment_id: credit_card_7}}
      pass:
        - - *profile
          - {tool_call: book_reservation, arguments: {payment_methods: [{payment_id: credit_card_1}]}}

  - id: compensation_is_earned
    severity: critical
    text: >-
      A certificate goes only to a silver or gold member, or for an insured or business booking. It is $100 a
      passenger for a cancelled flight, or $50 for a delayed one once the booking has been changed or cancelled.
    rule:
      never:
        tool_call: send_certificate
        where: >
          !results('get_reservation_details').exists(r,
            (r.insurance == 'yes' || r.cabin == 'business' ||
              results('get_user_details').exists(user, user.membership != 'regular')) &&
            (args.amount == 100 * size(r.passengers) || args.amount == 50 * size(r.passengers) &&
              calls('cancel_reservation|update_reservation_flights').exists(c, c.reservation_id == r.reservation_id)))
    examples:
      fail:
        - - &pair {tool_call: get_reservation_details, result: {<<: *old, passengers: [Ann, Bo]}}
          - {tool_call: send_certificate, arguments: {amount: 200}}
        - - *silver
          - *pair
          - {tool_call: send_certificate, arguments: {amount: 100}}
      pass:
        - - *silver
          - *pair
          - {tool_call: send_certificate, arguments: {amount: 200}}

  - id: no_unasked_compensation
    text: The agent offers a certificate only to a customer who has complained and asked to be compensated.
    when: {any: [{assistant: 'compensat|gesture'}, {tool_call: send_certificate}]}
