"""Runs a program with probes: to summarise its values, or to find where it parts from another."""

from typing import Any

from numpy.typing import NDArray
from tvm import relax

from explorer.model.annotation import TensorType
from explorer.running import tolerance
from explorer.running.execution import execute
from explorer.running.probes import Seen, summarise, with_probes
from explorer.running.program import Program
from explorer.running.results import Mismatch, Place, Value


def watch_given(program: Program, function: str, inputs: dict[str, Any], seen: Seen) -> None:
    """Every binding of the module as it was given. The probes keep its operators from being fused."""
    mod = program.engine.archive.snapshot(program.given.id)
    probed = with_probes(mod, program.analyses, program.given, program.device, seen)
    plain = Program(
        relax.transform.ToNonDataflow()(probed),
        program.device,
        program.options,
        program.monitor,
        program.passes,
    )
    execute(program.device, plain.load()[0], function, inputs)


def watch_lowered(program: Program, function: str, inputs: dict[str, Any], seen: Seen) -> None:
    """Every result of the very kernels that the program runs."""
    probed = with_probes(program.lowered_module(), program.analyses, program.lowered, program.device, seen)
    execute(program.device, program.load(probed)[0], function, inputs)


def read_values(program: Program, function: str, inputs: dict[str, Any]) -> tuple[Value, ...]:
    variables = {
        name: list(table.variables.values()) for name, table in program.analyses.tables(program.given).items()
    }
    values: dict[Place, Value] = {}

    def seen(place: Place, arrays: list[NDArray[Any]]) -> None:
        values[place] = summarise(place, variables[place[0]][place[1]], arrays)

    watch_given(program, function, inputs, seen)
    return tuple(values.values())


def tolerance_of(program: Program) -> float:
    tables = program.analyses.tables(program.given).values()
    annotations = (each for table in tables for each in table.annotations if isinstance(each, TensorType))
    return tolerance.tolerance_for(each.dtype or "" for each in annotations)


def first_wrong_kernel(
    program: Program, reference: Program, function: str, inputs: dict[str, Any]
) -> Mismatch | None:
    """Both programs come from the same Relax functions, so their variables have the same places."""
    expected: dict[Place, list[NDArray[Any]]] = {}
    watch_given(reference, function, inputs, expected.__setitem__)
    flow = program.analyses.flow(program.lowered, function)
    pairs = program.lineages.chain.followed_pairs(0, program.lineages.last, function)
    sources = {flow.unit(after): program.place(function, before) for before, after in pairs.items()}
    sites = {site.ref.variable: site for site in program.sites}
    keys, allowed = flow.table.keys, tolerance_of(program)
    found: list[Mismatch] = []

    def seen(place: Place, arrays: list[NDArray[Any]]) -> None:
        if found or place[0] != function:
            return
        buffer = keys[place[1]]
        unit = flow.unit(buffer)
        outputs = flow.outputs.get(unit, [buffer])
        wanted = expected.get(sources.get(unit, ("", 0)), [])
        kernel = unit
        while kernel not in sites and (producers := [key for _, key in flow.inputs.get(kernel, ()) if key]):
            kernel = producers[0]  # A view shows the work of the kernel behind it.
        if kernel in sites and len(wanted) == len(outputs) and buffer in outputs:
            difference = tolerance.compare([wanted[outputs.index(buffer)]], arrays, allowed)
            if difference.reason:
                site = sites[kernel]
                message = (
                    f"The first kernel that differs is {site.kernel}, for "
                    f"{program.describe(site)}: {difference.reason}."
                )
                found.append(Mismatch(message, site.kernel, sources[unit]))

    watch_lowered(program, function, inputs, seen)
    return next(iter(found), None)
