evals:
  name: %name
  # Point this at your own agent. It can be any of:
  #   my_package.agent:answer                  a Python function
  #   {command: [./my-agent], format: text}    a program in any language
  #   {http: "http://localhost:8000/chat"}     a server
  agent: %agent
  cases: evals/*.yaml
  # See the agent's model calls, and replay main's for as long as a pull request asks the same. A server needs `off`.
  # They are stored with each run, so on GitHub whoever can read the repository can read the prompts.
  traffic: replay
  # List your agent's tools, so that a misspelt name in a guardrail is an error and not a check that cannot fail.
  # tools: [order_lookup]
  # A metric passes at this mean score. One with no threshold allows no miss at all.
  thresholds: {containment: 0.8, tool_use: 0.9, grounding: 0.7}
