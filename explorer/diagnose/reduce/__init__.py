"""Shrinks a fault to a small reproducer."""
