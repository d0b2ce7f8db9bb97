evals:
  name: triage
  agent: {python: "triage:answer", interpreter: .venv/bin/python}
  tools: [find_plan]
