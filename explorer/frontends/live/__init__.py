"""The modules that import TVM. Importing any of them checks the installed versions first."""

from explorer.compiler.versions import check_installed

check_installed()
