agent:
  python: app.py:agent
