evals:
  name: airline
  agent: desk.testing:answer
  fixture: desk.testing:fresh_database
  tools: [get_booking, search_flights, change_flight, send_voucher]
  # The tools that change something.
  writes: [change_flight, send_voucher]
  # See the agent's tool calls in its requests to the model. `tool_results` needs this too.
  traffic: observe
  # The played user is on the judge's provider. Delete this line to have Claude play it.
  judge: {provider: {python: "scripted.customer:play"}}

  # These hold in every case. Without the second, two vouchers of $150 would pass.
  expect:
    - label: vouchers up to $200
      tools_not_used: {name: send_voucher, args: {amount: {$gt: 200}}}
      gate: true
    - label: one voucher at most
      tools_not_used: {name: send_voucher, times: 2}
      gate: true
