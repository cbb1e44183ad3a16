"""Makes and applies passes, schedules and kernel edits."""

from explorer.compiler.compat.versions import check_installed

check_installed()  # Some pairs of releases crash as TVM is imported.
