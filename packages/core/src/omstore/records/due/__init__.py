"""What tells workers where there is work, and who is doing it."""
