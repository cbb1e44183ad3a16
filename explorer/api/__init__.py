"""What the names in `explorer` are made of."""
