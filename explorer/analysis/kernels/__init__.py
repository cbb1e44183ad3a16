"""What can be told of a PrimFunc."""
