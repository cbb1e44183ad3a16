"""Decides whether arrays agree. It needs only NumPy."""
