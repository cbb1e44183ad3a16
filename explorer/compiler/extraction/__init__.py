"""Turns TVM's objects into the plain data of `model`."""

from explorer.compiler.compat.versions import check_installed

check_installed()  # Some pairs of releases crash as TVM is imported.
