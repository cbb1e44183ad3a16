"""What a user can tell an importer: converters of their own, and sizes to fix."""

from __future__ import annotations

import os
import pickle
import secrets
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from explorer.model.errors import InputError, describe
from explorer.worker.pickling import pickled

# The attribute in which a function keeps the sizes that had to be fixed before it could be imported.
FIXED_SIZES = "sizes_fixed_on_import"


@dataclass(frozen=True)
class Converters:
    """A dictionary in the form that TVM's importer takes, as a file's `code` or as it was `given`."""

    name: str
    code: str = ""
    given: Any = field(default=None, compare=False, repr=False)
    token: str = ""

    @classmethod
    def of(cls, given: Any) -> Converters | None:
        if given is None or isinstance(given, Converters):
            return given
        if isinstance(given, Mapping):
            return cls("`converters`", "", dict(given), secrets.token_hex(8)) if given else None
        if not isinstance(given, str | os.PathLike):
            raise InputError(
                "`converters` is a dictionary from operators' names to functions, or a file's path."
            )
        try:
            return cls(os.fspath(given), Path(given).expanduser().read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read the converters in {given}. {describe(error)}") from None

    def table(self) -> dict[str, Any]:
        """Return the dictionary. A file is run for that."""
        if self.given is not None:
            return pickle.loads(self.given) if isinstance(self.given, bytes) else self.given
        names: dict[str, Any] = {"__name__": "converters", "__file__": self.name}
        try:
            exec(compile(self.code, self.name, "exec"), names)
        except Exception as error:
            lines = [e.lineno for e in traceback.extract_tb(error.__traceback__) if e.filename == self.name]
            raise InputError(
                f"{self.name} fails{f' at line {lines[-1]}' if lines else ''}. {describe(error)}"
            ) from None
        if not isinstance(names.get("converters"), Mapping):
            raise InputError(f"{self.name} has to define a dictionary named `converters`.")
        return dict(names["converters"])

    def __reduce__(self) -> Any:
        try:
            given = self.given if self.given is None or isinstance(self.given, bytes) else pickled(self.given)
        except Exception as error:
            raise InputError(f"The converters cannot be sent to a worker. {describe(error)}") from None
        return type(self), (self.name, self.code, given, self.token)


@dataclass(frozen=True)
class Importing:
    """`sizes` are fixed always, or `if_needed`: only where the model cannot be imported with symbolic ones.

    A `partial` import stops at a node that fails, and gives the module as far as that.
    """

    converters: Converters | None = None
    sizes: tuple[tuple[str, int], ...] = ()
    if_needed: bool = False
    partial: bool = False

    @classmethod
    def of(
        cls, converters: Any = None, dims: Mapping[str, Any] | None = None, if_needed: bool = False
    ) -> Importing:
        for name, size in (dims or {}).items():
            if not hasattr(size, "__index__") or size < 0:
                raise InputError(
                    f"The dimension {name} must be a whole number that is not negative, and {size!r} is not."
                )
        sizes = tuple((name, int(size)) for name, size in (dims or {}).items())
        return cls(Converters.of(converters), sizes, if_needed and bool(sizes))

    @property
    def table(self) -> dict[str, Any]:
        return self.converters.table() if self.converters else {}

    def so_far(self) -> Importing:
        return replace(self, partial=True)

    def bound(self, mod: Any) -> Any:
        """Fix the sizes in a module whose importer has no way to be told of them."""
        if not self.sizes or self.if_needed:
            return mod
        from tvm import relax

        from explorer.compiler.extraction import origins

        try:
            fixed = relax.transform.BindSymbolicVars(dict(self.sizes))(mod)
        except Exception as error:
            names = ", ".join(name for name, _ in self.sizes)
            raise InputError(f"Cannot fix the dimensions {names}. {describe(error)}") from None
        origins.restore(fixed, origins.rows_of(mod))
        return fixed


AS_IT_IS = Importing()
