"""What can be told of one Relax function, or of two versions of it."""
