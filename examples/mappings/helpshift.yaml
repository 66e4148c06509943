# Helpshift issues: a page of the API, or the list under its "issues".
sources:
  files:
    mapping:
      records: issues
      id: id
      time: created_at
      messages: messages
      role: origin
      content: body
      roles: {end-user: user, helpshift: assistant}
