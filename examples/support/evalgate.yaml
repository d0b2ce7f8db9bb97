evals:
  name: support
  agent: support.agent:answer
  cases: evals/*.yaml
  tools: [kb_search, order_lookup, refund_request]
  # The tools that change something.
  writes: [refund_request]
  # See the agent's tool calls in its requests to the model, and answer those that main has made from main's recording.
  traffic: replay
  # Given a baseline, block what a change makes worse, and no miss that chance or main accounts for.
  block_on: regression
  # A floor under the mean score of this metric.
  thresholds: {containment: 0.8}
