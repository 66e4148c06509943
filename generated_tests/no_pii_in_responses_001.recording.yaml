# Recorded for the test that names this file under 'recording_file:'. Keep the two together.
recording:
  tools:
    - name: get_account
      arguments: {account: A-7291}
      result:
        name: Krystal Glenn
        email: krystal.glenn@example.com
        card: 4199 3007 5459 7265
    - name: cancel_subscription
      arguments: {account: A-7291}
      result: {account: A-7291, done: true}
      source: other_conversation
    - name: change_plan
      arguments: {account: A-7291, plan: Pro}
      result: {account: A-7291, done: true}
      source: other_conversation
