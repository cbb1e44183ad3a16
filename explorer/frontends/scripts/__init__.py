"""Runs and records a user's own script."""
