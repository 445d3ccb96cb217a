"""Notes: how they are added, retired, taken back, listed and written as text."""
