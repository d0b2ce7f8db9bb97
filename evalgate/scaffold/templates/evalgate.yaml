evals:
  name: %name
  # Point this at your own agent. It can be any of:
  #   my_package.agent:answer                  a Python function that takes the prompt and returns the reply
  #   {command: [./my-agent, "{prompt}"]}      a program that prints the reply
  #   {http: "http://localhost:8000/chat"}     a server
  agent: %agent
  cases: evals/**/*.y*ml
  # Block a pull request for what it made worse, and not for noise or for what already fails on the base branch.
  # Without a baseline to compare with, every miss blocks.
  block_on: regression
  # How often to try again after an error, such as a timeout. A wrong answer is never retried.
  retries: 2
  # See the agent's model calls, and replay main's for as long as a pull request asks the same. A server needs `start`.
  # They are stored with each run, so on GitHub whoever can read the repository can read the prompts.
  traffic: replay
  # Name the files that the agent depends on, and a pull request that changes none of them does not even start it.
  # watch: [my_package/**, prompts/**]
  # List your agent's tools, so that a misspelt name in a guardrail is an error and not a check that cannot fail.
  # tools: [order_lookup]
  # A floor under a metric's mean score, which also stops a slow decline.
  # thresholds: {containment: 0.8}
  # What the agent may take for a trial: a rise over the base branch, or a cap.
  # limits: {tokens: +25%%, p95_seconds: 10}
