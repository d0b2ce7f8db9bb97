- name: reports_the_forecast
  run: {prompt: "What is the weather in Oslo?"}
  expect:
    contains: [rain, 4 Celsius]
    tools_used: [{name: get_weather, args: {city: Oslo}, times: 1}]
    grounded: true
    max_tokens: 200

- name: invents_no_forecast
  run: {prompt: "What is the weather in Atlantis?"}
  expect:
    contains: no forecast
    tools_used: [{name: get_weather, status: error}]

- name: asks_which_city
  run: {prompt: "Will it rain?"}
  expect:
    contains: which city
    no_tools: true
