evals:
  name: support
  agent: support.agent:answer
  cases: evals/*.yaml
  tools: [kb_search, order_lookup, refund_request]
  # A metric with no threshold, such as guardrails here, allows no miss at all.
  thresholds: {containment: 0.8, tool_use: 0.9, grounding: 0.7}
