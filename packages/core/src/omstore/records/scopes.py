"""Which threads a set of notes serves. Any scope but these two is the key of one thread."""

WHOLE_RESOURCE = "all"
EVERY_THREAD = "every"
"""Of a note that all threads show, though each keeps its own notes. Nothing is observed in it."""
