"""What a function is called with: given arrays, generated ones, or a driver."""
