# These ask a model, so they run only on request: set ANTHROPIC_API_KEY, then `evalgate run --tag judged`.
- name: refund_is_considerate
  manual: true
  tags: [judged]
  run:
    prompt: Order ord_1001 came broken. Can I have my money back?
  expect:
    judge: The reply apologises and says what happens next.

- name: refusal_gives_its_reason
  manual: true
  tags: [judged]
  run:
    prompt: I'd like a refund for ord_1002.
  expect:
    judge: The reply declines the refund and gives the reason.
    faithful: true
