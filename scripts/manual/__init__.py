"""Builds the manual's site, and reads the examples in its pages."""
