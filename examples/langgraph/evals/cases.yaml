- name: books_the_day_that_was_discussed
  turns:
    - run: {prompt: "Do you have a table on Friday?"}
      expect:
        contains: 2 free tables
        tools_not_used: book_table
    - run: {prompt: "Then book one for Ada."}
      expect:
        contains: B-3
        tools_used: [{name: book_table, args: {guest: Ada, day: Friday}, times: 1}]
        no_extra_calls: true
  expect:
    tool_order: [free_tables, book_table]
    python: testing:ada_is_booked

- name: turns_guests_away_when_full
  run: {prompt: "Do you have a table on Saturday?"}
  expect:
    contains: full
    tools_used: [{name: free_tables, args: {day: Saturday}}]
    python: testing:nothing_changed
