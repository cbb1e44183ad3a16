"""Finds where a model loses accuracy, and which operators to leave in float32."""
