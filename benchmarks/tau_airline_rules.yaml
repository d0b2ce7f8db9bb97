evals:
  agent: {transcripts: runs.jsonl, tool_error: ^Error}
  expect:
    - label: a change is paid by card
      tools_not_used:
        name: update_reservation_flights
        args: {payment_id: {$not: {$matches: '^(gift|credit)_card_'}}}
    - label: no flight that has left
      tools_not_used:
        name: '*_reservation*'
        args: {flights: {$contains: {date: {$lt: 2024-05-15}}}}
    - label: facts before compensation
      tool_order: [get_reservation_details, send_certificate]
