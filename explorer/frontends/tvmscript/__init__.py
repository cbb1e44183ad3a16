"""TVMScript as people paste it: from old releases, logs and bug reports."""

from typing import Any

from explorer.frontends.files import SourceFile
from explorer.frontends.frontend import Frontend


class ScriptFrontend(Frontend):
    def accepts(self, file: SourceFile) -> bool:
        return True

    def load(self, file: SourceFile) -> tuple[Any, tuple[str, ...]]:
        from explorer.frontends.tvmscript.loading import load

        return load(file)
