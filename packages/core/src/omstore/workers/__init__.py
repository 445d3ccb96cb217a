"""Finds and runs the work that is due: in the background, on request, or as a worker."""
