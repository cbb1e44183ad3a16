"""Plain words for steps, changes and values."""
