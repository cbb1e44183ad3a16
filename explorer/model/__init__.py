"""Frozen plain data. Nothing here imports TVM."""
