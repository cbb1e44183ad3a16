"""Builds modules and runs them. `workers` is the caller's side, since compiled code runs only in a worker."""
