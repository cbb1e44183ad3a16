"""Names a module without loading it, so that it can be sent to a worker."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer import examples
from explorer.compiler.loadable import InMemory, Loadable
from explorer.frontends import registry
from explorer.frontends.files import SourceFile, file_title, stamp_of
from explorer.frontends.importing import AS_IT_IS, Importing
from explorer.model.errors import InputError, describe
from explorer.model.trace import Action

if TYPE_CHECKING:
    from explorer.frontends.models import FrameworkModel

EXAMPLE_PREFIX = "example:"


@dataclass(frozen=True, slots=True)
class Source(SourceFile):
    """A file that gives a module when it is loaded."""

    def load(self) -> tuple[Any, tuple[str, ...]]:
        frontend = registry.frontend_of(self)
        if frontend.has_reference:
            return frontend.load(self)
        if self.importing.converters:
            raise InputError(f"{self.name} is no ONNX or PyTorch model, so it takes no converters.")
        mod, notices = frontend.load(self)
        return self.importing.bound(mod), notices


@dataclass(frozen=True, slots=True)
class KeptModel(Source):
    """A framework's file. The process that loads it keeps the framework's own model, to compare with."""

    def model(self) -> FrameworkModel:
        return _imported(self)

    def load(self) -> tuple[Any, tuple[str, ...]]:
        return self.model().mod, self.model().notices


@functools.lru_cache(2)
def _imported(source: KeptModel) -> FrameworkModel:
    return registry.frontend_of(source).import_file(source)


def has_reference(source: Loadable | None) -> bool:
    return isinstance(source, Source) and registry.frontend_of(source).has_reference


def model_file(source: Loadable | None) -> Source | None:
    """Return the framework's own model as a file, unless that has changed since it was opened."""
    source = source and with_model_as_file(source)[0]
    return source if isinstance(source, Source) and source.is_unchanged and has_reference(source) else None


def keeping_model(source: Loadable) -> Loadable:
    if not isinstance(source, Source) or not has_reference(source):
        return source
    return KeptModel(*(getattr(source, each.name) for each in fields(source)))


@dataclass(frozen=True)
class ModelInMemory(InMemory):
    """A framework's model that is given as an object, and that the front end `frontend` imports."""

    frontend: str = ""
    importing: Importing = AS_IT_IS

    def load(self) -> tuple[Any, tuple[str, ...]]:
        model = registry.frontends()[self.frontend].import_object(self.mod, self.name, self.importing)
        return model.mod, model.notices


def as_source(given: Any, choice: str | None = None, importing: Importing = AS_IT_IS) -> Loadable:
    """For a path, text, or anything in memory that is or makes a module."""
    if isinstance(given, Source):
        return given if importing == AS_IT_IS else replace(given, importing=importing)
    if isinstance(given, str | os.PathLike):
        return replace(name_source(given, choice), importing=importing)
    for name, frontend in registry.frontends().items():
        if title := frontend.title_of(given):
            return ModelInMemory(given, title, frontend=name, importing=importing)
    from explorer.frontends.tvmscript import loading

    if importing.converters:
        raise InputError(
            "This module has been imported already, so it takes no converters. Give the model itself."
        )
    return InMemory(importing.bound(loading.as_module(given)))


def with_model_as_file(source: Loadable) -> tuple[Loadable, str]:
    """A framework's model in the form in which a worker can have it, or else as it is, with the reason."""
    if not isinstance(source, ModelInMemory):
        return source, ""
    try:
        data = registry.frontends()[source.frontend].save(source.mod)
        return Source(source.name, data, importing=source.importing), ""
    except Exception as error:
        return source, describe(error).splitlines()[0]


def with_primitives(
    given: Any, passes: Any, builds: bool, importing: Importing = AS_IT_IS
) -> tuple[Loadable, Any]:
    """A source and its passes. For a Schedule, that is its first module, and its primitives come first."""
    if not hasattr(given, "get_sblock"):
        return as_source(given, None, importing), passes
    from explorer.compiler.passes import schedules

    start = schedules.start_of(given)
    code = schedules.readable_code(start, given.trace)
    if builds and len(start.functions) == 1:  # TVM cannot build a private kernel by itself.
        (name, kernel), start = next(iter(start.functions.items())), start.clone()
        start[name] = (
            kernel if kernel.attrs.get("global_symbol") else kernel.with_attr("global_symbol", name.name_hint)
        )
    rest = passes if isinstance(passes, list | tuple) else [passes] * (passes is not None)
    return InMemory(start, "schedule"), [*[Action("schedule", "", python=code)] * bool(code), *rest]


def name_source(given: str | os.PathLike[str], choice: str | None = None) -> Source:
    """A string is text if it has more than one line or is JSON, and otherwise a path."""
    if isinstance(given, str):
        if given.startswith(EXAMPLE_PREFIX):
            name = given.removeprefix(EXAMPLE_PREFIX)
            return Source(
                name, examples.text(name).encode(), None, choice, tuple(examples.FIRST_PASSES.get(name, ()))
            )
        if "\n" in given or not given.strip() or given.lstrip().startswith("{"):
            return Source("the text", given.encode(), choice=choice)
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"There is no file named {str(given)[:200]}. Give a path, or TVMScript as text.")
    name = file_title(path)
    if not path.is_file() and not path.is_dir():
        return Source(name, path.read_bytes(), choice=choice)  # A pipe can be read only once.
    # Links stay as they are, since an ONNX model's weights are looked for beside the name that was given.
    return Source(name, path=str(path.absolute()), choice=choice, stamp=stamp_of(path))
