"""Rows on their way into and out of an export."""
