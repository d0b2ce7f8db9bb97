evals:
  name: weather
  agent: {command: [node, agent.js], format: json}
  tools: [get_weather]
