"""Runs on the GPU of whoever has the viewer open."""
