"""Find the personal values that only masking looks for.

Rules must not cry wolf, so text/personal.py finds only what is sure. These finders go further: a value that
is masked in vain costs little, and one that is missed stays in git.
"""
