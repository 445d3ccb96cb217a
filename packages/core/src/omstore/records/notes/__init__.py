"""The rows of observational memory."""
