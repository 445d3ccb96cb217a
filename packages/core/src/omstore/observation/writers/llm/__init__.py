"""Notes and titles that a language model writes."""
