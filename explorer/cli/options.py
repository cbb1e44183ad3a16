"""The arguments and options that several subcommands take, and how their text is read."""

import ast
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from explorer.compiler.history import target_text
from explorer.compiler.options import options_text
from explorer.frontends.importing import AS_IT_IS, Importing
from explorer.frontends.source import Source, name_source
from explorer.model.errors import InputError

SOURCE_HELP = "A file of TVMScript, TVM JSON, ONNX or .pt2; example:NAME; or - for standard input."


def option(metavar: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **settings)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise typer.BadParameter("it must be above zero")
    return seconds


SourceName = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP, show_default=False)]
ModuleName = Annotated[str | None, option("NAME", "The module to take, if the source defines several.")]
Passes = Annotated[
    str | None,
    option("LIST", """The passes to apply, such as 'BindSymbolicVars({"n": 4}),FuseOps'."""),
]
Target = Annotated[
    str | None,
    option(
        "T", "What to build for after the passes: llvm, cuda, metal, webgpu or JSON.", callback=target_text
    ),
]
Options = Annotated[
    list[str] | None, option("KEY=VALUE", "A PassContext option, such as opt_level=3.", "--option")
]
InputsFile = Annotated[
    str | None, option("IN.npz", "Inputs by name, or as arr_0, arr_1. Missing ones are generated.")
]
Dims = Annotated[list[str] | None, option("NAME=N", "The size of a symbolic dimension.", "--dim")]
Function = Annotated[str | None, option("NAME", "The function or PrimFunc to run instead of main.")]
Converters = Annotated[str | None, option("FILE.py", "A file of your own `converters` for the importer.")]
Expected = Annotated[str | None, option("OUT.npz", "The right results, by name or as arr_0, arr_1.")]
Rtol = Annotated[
    float | None, option("R", "The largest relative error to accept, instead of the usual rule.")
]
TraceFile = Annotated[str | None, option("FILE", "Save the trace as .rxtrace.", "-o", "--output")]
Html = Annotated[str | None, option("FILE", "Write a report: the viewer and the trace in one HTML file.")]
Complete = Annotated[bool, flag("--complete", "With --html, include PTX, SASS and threads too.")]
Timeline = Annotated[str | None, option("FILE", "Write the calls as Chrome trace JSON, for Perfetto.")]
Timeout = Annotated[
    float | None, option("S", "The limit in seconds for each pass, build and run.", callback=_positive)
]
Json = Annotated[bool, flag("--json", "Print one JSON object.")]


def read_source(name: str, module: str | None, importing: Importing = AS_IT_IS) -> Source:
    if name == "-":
        return Source("standard input", sys.stdin.buffer.read(), choice=module, importing=importing)
    return replace(
        name_source(name if name.startswith("example:") else Path(name), module), importing=importing
    )


def read_importing(converters: str | None, dims: list[str] | None, if_needed: bool = True) -> Importing:
    return Importing.of(converters, read_dims(dims), if_needed)


def read_options(items: list[str] | None) -> str:
    return options_text({key: _literal(text) for key, text in _pairs(items or [], "--option opt_level=3")})


def read_dims(items: list[str] | None) -> dict[str, int]:
    pairs = _pairs(items or [], "--dim seq=16")
    for name, text in pairs:
        if not text.isdecimal():
            raise InputError(f"The size of {name} must be a whole number, and {text!r} is not.")
    return {name: int(text) for name, text in pairs}


def _pairs(items: list[str], example: str) -> list[tuple[str, str]]:
    for item in items:
        if "=" not in item:
            raise InputError(f"{item!r} has no value. Write it as in {example}.")
    return [(key.strip(), text.strip()) for key, _, text in (item.partition("=") for item in items)]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
