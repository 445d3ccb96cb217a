"""Rules that find secrets in text. Each gives the positions of what it finds.

They run on every prompt, so a rule first looks for a fixed word, and only then tries a pattern.
Every repeat is bounded or possessive, and no stretch of text is scanned twice by an unbounded one.
"""
