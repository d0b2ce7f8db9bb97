evals:
  name: booking
  agent: {python: "booking:answer", interpreter: .venv/bin/python}
  fixture: testing:fresh_database
  tools: [free_tables, book_table]
