- name: an_enterprise_outage_is_urgent
  run: {prompt: "Acme: the API answers 500 to everything."}
  expect:
    json: {team: engineering, urgent: true}
    tools_used: [{name: find_plan, args: {customer: Acme}}]
    max_tool_calls: 1
    max_tokens: 1000

- name: an_invoice_goes_to_billing
  run: {prompt: "Bolt: our invoice has the wrong address."}
  expect:
    json: {team: billing, urgent: false}

- name: an_unknown_customer_is_still_sorted
  run: {prompt: "Zed: the export button does nothing."}
  expect:
    json: {team: engineering, urgent: false}
    tools_used: [{name: find_plan, status: error}]
