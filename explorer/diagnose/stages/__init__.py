"""The stages of `check`, each of which may find the fault."""
