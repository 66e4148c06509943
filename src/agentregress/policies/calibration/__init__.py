"""How far verdicts agree with people's labels."""
