"""Builds what is shown: the viewer's replies, drawings, text and tables."""
