"""Notes that are picked sentences, and need no model."""
