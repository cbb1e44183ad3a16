"""Tries an edited kernel on a real call of the original."""
