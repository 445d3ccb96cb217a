"""The other kinds of memory, and what frameworks keep in them."""
