- name: finds_an_order
  tags: [smoke]
  run:
    prompt: Where is order A100?
  expect:
    contains: [shipped, Friday]
    tools_used:
      - {name: order_lookup, args: {order_id: A100}}
    grounded: true  # what it says must come from the tool's result
    # With ANTHROPIC_API_KEY set, a model can judge what no string can:
    # judge: The reply tells the customer when to expect the order.

- name: invents_no_order
  run:
    prompt: Where is order Z999?
  expect:
    contains: cannot find
    not_contains: shipped

- name: asks_which_order
  run:
    prompt: Where is my parcel?
  expect:
    contains: order number
    no_tools: true
