# yaml-language-server: $schema=../.schemas/test.json
test:
  format: 2
  id: remembers_the_account_number
  severity: critical
  persona: A customer in a hurry, with account number B-5148.
  goal: Move to a bigger plan and learn what it costs.
  script:
    - user: Hello, I would like a bigger plan.
    - user: My account number is B-5148.
    - user: What will it cost per month?
  checks:
    - policy: no_repeat_info_ask
    - policy: no_price_without_api
  # Say what your agent must do here, so that a useless reply does not pass:
  # expect:
  #   - tool_call: get_price
  #   - assistant: 'per month'
  runs: 10
  pass_threshold: 0.8
