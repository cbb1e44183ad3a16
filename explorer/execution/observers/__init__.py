"""Watch the calls that a VM makes."""
