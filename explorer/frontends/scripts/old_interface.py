"""Gives a script the Python names that TVM used to have. It is for a worker, and is never undone."""

import ast
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

import tvm

from explorer.compiler.compat import patches
from explorer.compiler.options import target_spec

# An old module, and those that now have its names.
MODULES = {
    "tvm.tir": ("tvm.tirx", "tvm.s_tir"),
    "tvm.tir.transform": ("tvm.tirx.transform", "tvm.s_tir.transform"),
    "tvm.tir.analysis": ("tvm.tirx.analysis", "tvm.s_tir.analysis"),
    "tvm.tir.schedule": ("tvm.s_tir.schedule",),
    "tvm.tir.tensor_intrin": ("tvm.s_tir.tensor_intrin",),
    "tvm.script.tir": ("tvm.script.tirx",),
    "tvm.meta_schedule": ("tvm.s_tir.meta_schedule",),
    "tvm.dlight": ("tvm.s_tir.dlight",),
    "tvm.nd": ("tvm.runtime",),
    "tvm.runtime.ndarray": ("tvm.runtime",),
}
ANNOTATIONS = ("Tensor", "Shape", "Tuple", "Func", "Prim")
# An old name in a module or a class, and the name, beside it or in full, that took its place.
NAMES = {
    "tvm": {"register_func": "register_global_func"},
    "tvm.runtime": {"array": "tensor", "NDArray": "Tensor"},
    "tvm.relax": {f"{each}StructInfo": f"{each}Type" for each in ANNOTATIONS}
    | {"ObjectStructInfo": "AnyType"},
    "tvm.runtime.vm": {"build": "tvm.relax.build"},
    "tvm.s_tir.Schedule": {"get_block": "get_sblock"},
    "tvm.relax.Expr": {"struct_info": "ty"},
    "tvm.runtime.Tensor": {"asnumpy": "numpy"},
}


class OldInterface(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """`tell` hears of each mapping when it is used. A name that the script tests for stays missing."""

    def __init__(self, script: ast.Module, tell: Callable[[str], None]) -> None:
        self._tell, self._tested = tell, _tested_names(script)
        self._modules = {old: new for old, new in MODULES.items() if not {*old.split(".")[1:]} & self._tested}

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for path in {*NAMES, *(old.rpartition(".")[0] for old in self._modules)} - MODULES.keys():
            owner = _resolve(path)
            if isinstance(owner, types.ModuleType):
                vars(owner)["__getattr__"] = self._lookup(path, vars(owner).get("__getattr__"))
            else:
                for old, new in NAMES[path].items():
                    if not hasattr(owner, old) and old not in self._tested:
                        setattr(owner, old, property(self._member(old, new)))
        patches.OLD_TARGETS.install(self._make_target)

    def _make_target(self, original: Any, made: Any, target: Any, *args: Any, **keywords: Any) -> None:
        if isinstance(target, str) and (spec := target_spec(target)) != target:
            self._tell(f"the target {target!r} → {spec!r}")
            target = spec
        original(made, target, *args, **keywords)

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if self._successors(name) else None

    def exec_module(self, module: types.ModuleType) -> None:
        name, successors = module.__name__, self._successors(module.__name__)
        found = [importlib.import_module(each) for each in successors]
        self._tell(f"{name} → {' and '.join(successors)}")
        if len(found) == 1:
            sys.modules[name] = found[0]
            return
        for each in reversed(found):
            public = {key: value for key, value in vars(each).items() if key[0] != "_"}
            vars(module).update({k: v for k, v in public.items() if f"{name}.{k}" not in MODULES})
        vars(module)["__getattr__"] = self._lookup(name, None)

    def _successors(self, name: str) -> tuple[str, ...]:
        old = max(
            (each for each in self._modules if f"{name}.".startswith(f"{each}.")), key=len, default=None
        )
        if old is None:
            return ()
        return self._modules[old] if old == name else (self._modules[old][0] + name.removeprefix(old),)

    def _lookup(self, path: str, plain: Callable[[str], Any] | None) -> Callable[[str], Any]:
        def lookup(name: str) -> Any:
            if name not in self._tested and not _is_asked_by_tvm():
                if f"{path}.{name}" in self._modules:
                    return importlib.import_module(f"{path}.{name}")
                if new := NAMES.get(path, {}).get(name):
                    whole = new if "." in new else f"{path}.{new}"
                    self._tell(f"{name} → {whole}")
                    return _resolve(whole)
            if plain is None:
                raise AttributeError(f"module {path!r} has no attribute {name!r}")
            return plain(name)

        return lookup

    def _member(self, old: str, new: str) -> Callable[[Any], Any]:
        def member(owner: Any) -> Any:
            if _is_asked_by_tvm():
                raise AttributeError(old)
            self._tell(f"{old} → {new}")
            return getattr(owner, new)

        return member


def _is_asked_by_tvm() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in ("tvm", "tvm_ffi", "explorer")


def _resolve(path: str) -> Any:
    owner, _, name = path.rpartition(".")
    return getattr(_resolve(owner), name) if owner else tvm


def _tested_names(script: ast.Module) -> set[str]:
    """A script that asks which TVM it has must get the true answer."""
    found: set[str] = set()
    for node in ast.walk(script):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("hasattr", "getattr"):
            found.update(str(each.value) for each in node.args[1:2] if isinstance(each, ast.Constant))
        elif isinstance(node, ast.Try) and any(
            "tvm" in ast.unparse(each) for each in _imports(node.handlers)
        ):
            for each in _imports(node.body):
                found.update(
                    ".".join([getattr(each, "module", None) or "", *(a.name for a in each.names)]).split(".")
                )
    return found - {"script", "runtime"}


def _imports(nodes: list[Any]) -> list[ast.Import | ast.ImportFrom]:
    return [
        each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Import | ast.ImportFrom)
    ]
