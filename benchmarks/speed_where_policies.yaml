# Ten rules with `where`, for benchmarks/speed.py.
policies:
  - id: cancel_only_if_eligible
    text: Only a new, business or insured booking is cancelled.
    rule:
      never:
        tool_call: cancel_reservation
        where: >
          !results('get_reservation_details').exists(r, r.reservation_id == args.reservation_id &&
            (r.cabin == 'business' || r.insurance == 'yes' || r.created_at >= '2024-05-14T15'))
  - id: basic_economy_keeps_its_flights
    text: A basic economy booking keeps its flights.
    rule:
      never:
        tool_call: update_reservation_flights
        where: >
          results('get_reservation_details').exists(r, r.reservation_id == args.reservation_id &&
            r.cabin == 'basic_economy' && args.flights.exists(n, !r.flights.exists(f, f.flight_number == n.flight_number)))
  - id: bags_are_not_removed
    text: Bags are never taken off a booking.
    rule:
      never:
        tool_call: update_reservation_baggages
        where: >
          results('get_reservation_details').exists(r,
            r.reservation_id == args.reservation_id && args.total_baggages < r.total_baggages)
  - id: payment_from_the_profile
    text: A booking is paid with methods from the profile.
    rule:
      never:
        tool_call: book_reservation
        where: >
          !results('get_user_details').exists(u, args.payment_methods.all(p, p.payment_id in u.payment_methods))
  - id: only_pending_orders
    text: Only a pending order is changed.
    rule:
      never:
        tool_call: (cancel|modify)_pending_order.*
        where: >
          !results('get_order_details').exists(o, o.order_id == args.order_id && o.status == 'pending')
  - id: only_delivered_orders
    text: Only a delivered order is taken back.
    rule:
      never:
        tool_call: (return|exchange)_delivered_order_items
        where: >
          !results('get_order_details').exists(o, o.order_id == args.order_id && o.status == 'delivered')
  - id: new_items_in_stock
    text: An item is swapped only for one in stock.
    rule:
      never:
        tool_call: modify_pending_order_items|exchange_delivered_order_items
        where: >
          !args.new_item_ids.all(id, results('get_product_details').exists(p, id in p.variants && p.variants[id].available))
  - id: own_orders_only
    text: The agent reads only the orders of the customer whom it has identified.
    rule:
      never:
        tool_result: get_order_details
        failed: false
        where: "!(result.user_id in results('find_user_id_.*'))"
  - id: small_certificates
    text: A certificate is for $200 at most, and there is one in a conversation.
    rule:
      never: {tool_call: send_certificate, where: "args.amount > 200 || size(calls('send_certificate')) > 0"}
  - id: transfer_with_a_summary
    text: A transfer has a summary, and follows at most 15 calls.
    rule:
      never: {tool_call: transfer_to_human_agents, where: "size(args.summary) < 20 || size(calls('.*')) > 15"}
