"""The app: who may do what, and how much."""
