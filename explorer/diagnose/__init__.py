"""Finds the pass, kernel or node that is at fault, and shrinks the case that shows it."""
