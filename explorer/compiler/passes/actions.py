"""Turns an action into something that runs on a module."""

import contextlib
import difflib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import tvm

from explorer.compiler.compat.cuda import source_only
from explorer.compiler.compat.targets import host_target, make_target
from explorer.compiler.options import CONTEXT_ARGUMENTS, split_options
from explorer.compiler.passes import catalog, kernel_actions
from explorer.compiler.passlist import parse_passes
from explorer.model import known_passes
from explorer.model.errors import InputError, describe, message_of
from explorer.model.known_passes import Trait
from explorer.model.trace import Action


def pass_context(options: str, instruments: list[Any] | None = None) -> Any:
    arguments, config = split_options(options)
    known = [*map(str, tvm.transform.PassContext.list_configs()), *CONTEXT_ARGUMENTS]
    for key in config:
        if key not in known:
            close = " or ".join(difflib.get_close_matches(key, known, 2, 0.4))
            raise InputError(
                f"PassContext has no option {key}." + (f" Did you mean {close}?" if close else "")
            )
    try:
        return tvm.transform.PassContext(**arguments, config=config, instruments=instruments)
    except Exception as error:
        raise InputError(f"PassContext refuses the options {options}: {message_of(error)}") from None


def option_names() -> dict[str, str]:
    configs = tvm.transform.PassContext.list_configs()
    own = {"opt_level": "int", "disabled_pass": "list of names", "required_pass": "list of names"}
    return own | {str(key): str(configs[key]["type"]) for key in sorted(configs)}


def prepare(action: Action, given: Any = None) -> tuple[Action, Callable[[Any], Any]]:
    """Check an action and fill in its Python. `given` is the pass itself, for kind "object"."""
    pass_context(action.options)
    if action.kind == "schedule":
        return action, functools.partial(kernel_actions.apply_schedule, action)
    if action.kind == "kernel":
        return action, functools.partial(kernel_actions.apply_edit, action)
    if action.kind == "build":
        target = make_target(action.target)
        pipeline = None if action.text == "none" else action.text

        def build(mod: Any) -> Any:
            with pass_context(action.options), source_only():
                return tvm.compile(mod, target, relax_pipeline=pipeline)

        return _pin_target(action, target), build
    spec = action.target
    if action.kind == "object":
        made, python = _as_pass(given, action.text), catalog.default_python(action.text)
        target = None if spec is None else make_target(spec)
    else:
        (call,) = parse_passes(action.text)
        name = catalog.full_name(call.name)
        if spec is None and known_passes.has(name, Trait.NEEDS_GPU_TARGET):
            spec = "cuda"
        elif spec is None and known_passes.has(name, Trait.NEEDS_TARGET):
            spec = "llvm"
        target = None if spec is None else make_target(spec)
        if known_passes.has(name, Trait.FOR_A_CPU):
            target = host_target() if spec in (None, "llvm", "cpu") else target
            if target is None or target.kind.name != "llvm":
                raise InputError(f"{name} is for a CPU, and this trace's target is {spec}.")
        with _within(target):
            made, python = catalog.make_pass(call, target)

    def apply(mod: Any) -> Any:
        with _within(target), pass_context(action.options):
            return made(mod)

    return _pin_target(replace(action, python=python), target), apply


def _pin_target(action: Action, target: Any) -> Action:
    """A bare "cuda" depends on the machine, so the action keeps what it came to."""
    if target is None or (action.target == "llvm" and "mcpu" not in target.attrs):
        return action
    is_bare = action.target is None and target.kind.name == "llvm" and "mcpu" not in target.attrs
    return replace(action, target="llvm" if is_bare else str(target))


def _as_pass(given: Any, name: str) -> Any:
    if isinstance(given, tvm.transform.Pass):
        return given
    if isinstance(given, type) or name in {info.name for info in catalog.pass_infos()}:
        raise InputError(f"{name} makes a pass and is not one. Write {name}().")

    def run(mod: Any, _: Any) -> Any:
        try:
            result = given(mod)
        except Exception as error:  # On its way through C++, most kinds of exception lose their name.
            raise RuntimeError(describe(error)).with_traceback(error.__traceback__) from None
        if not isinstance(result, tvm.IRModule):
            raise TypeError(f"{name} must return an IRModule, but it returned {type(result).__name__}")
        return result

    return tvm.transform.module_pass(run, opt_level=0, name=name)


@contextlib.contextmanager
def _within(target: Any) -> Iterator[None]:
    with contextlib.nullcontext() if target is None else target:
        yield
