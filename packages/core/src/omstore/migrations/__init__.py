"""Converts the notes of formats 1 and 2, in a store or in an export."""
