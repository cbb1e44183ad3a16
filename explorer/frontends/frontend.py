"""The interface of a front end, which turns one kind of file or object into a module."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.frontends.files import SourceFile
from explorer.frontends.importing import Importing
from explorer.model.errors import RunError

if TYPE_CHECKING:
    from explorer.frontends.models import FrameworkModel


@dataclass(frozen=True)
class Native:
    """`prepare` takes a model's inputs in their order, and returns a function that runs it on them."""

    name: str
    prepare: Callable[[Sequence[Any]], Callable[[], object]]


class Frontend:
    """A front end needs `accepts` and `load`. `accepts` runs in every process, so it must not import TVM.

    One that `has_reference` gives `import_file` instead of `load`, and `check` compares the import with the
    framework. `reducer` names a module whose `cut_model` shrinks a model that is imported wrongly.
    """

    has_reference = False
    reducer: str | None = None

    def accepts(self, file: SourceFile) -> bool:
        raise NotImplementedError

    def load(self, file: SourceFile) -> tuple[Any, tuple[str, ...]]:
        """Return the IRModule, and notices about anything that had to be adapted."""
        model = self.import_file(file)
        return model.mod, model.notices

    def import_file(self, file: SourceFile) -> FrameworkModel:
        raise NotImplementedError

    def native(self, file: SourceFile, threads: int) -> Native:
        """Load the model as its framework's users would, with all of that framework's own optimizations."""
        raise RunError("Its front end cannot run it.")

    def title_of(self, given: Any) -> str | None:
        """Return what to call an object, if it is a model that `import_object` and `save` take."""
        return None

    def import_object(self, given: Any, name: str, importing: Importing) -> FrameworkModel:
        raise NotImplementedError

    def save(self, given: Any) -> bytes:
        """Return the object as its file would be, which is how it reaches a worker."""
        raise NotImplementedError

    def watching(self) -> contextlib.AbstractContextManager[object]:
        """Note the origins of whatever a recorded script imports by itself meanwhile."""
        return contextlib.nullcontext()
