"""What runs beside a Python agent, in a worker or in this process.

The agent's environment may have none of our dependencies, and Python 3.10. So this package and the adapters
import only each other, `replay_marks`, the decorator, the standard library and the agent's framework.
"""
