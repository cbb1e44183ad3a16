"""Makes smaller modules that are still whole: a dropped binding's users get a parameter instead."""

from collections.abc import Collection
from typing import Any

import tvm
from tvm import relax

from explorer.compiler.compat import release


@relax.expr_functor.mutator
class _Substitution(relax.PyExprMutator):
    def __init__(self, mod: Any, replacements: dict[int, Any]) -> None:
        super().__init__(mod)
        self.replacements = replacements

    def visit_var_(self, variable: Any) -> Any:
        return self.replacements.get(variable.__chandle__(), variable)

    def visit_dataflow_var_(self, variable: Any) -> Any:
        return self.replacements.get(variable.__chandle__(), variable)


def outer_bindings(function: Any) -> list[Any]:
    return [binding for block in function.body.blocks for binding in block.bindings]


def _reads(expr: Any) -> set[int]:
    return {variable.__chandle__() for variable in relax.analysis.free_vars(expr)}


def keep_bindings(mod: Any, name: str, kept: Collection[int]) -> Any:
    """The function returns whatever the kept bindings compute and do not use themselves."""
    function = mod[name]
    bindings = outer_bindings(function)
    used = set[int]().union(*(_reads(bindings[index].value) for index in kept))
    taken = {str(release.variable_name(param)) for param in function.params}
    replacements = {}
    for index, binding in enumerate(bindings):
        if index not in kept and binding.var.__chandle__() in used:
            label = str(release.variable_name(binding.var)) or "value"
            label = f"{label}_{index}" if label in taken else label
            taken.add(label)
            replacements[binding.var.__chandle__()] = relax.Var(label, release.annotation_of(binding.var))
    returned = _reads(function.body.body)
    substitution = _Substitution(mod, replacements)
    blocks, results, index = [], [], 0
    for block in function.body.blocks:
        inner = []
        for binding in block.bindings:
            if index in kept:
                variable, handle = binding.var, binding.var.__chandle__()
                value = (
                    substitution.visit_expr(binding.value)
                    if _reads(binding.value) & replacements.keys()
                    else binding.value
                )
                if handle not in used or handle in returned:
                    if isinstance(variable, relax.DataflowVar):
                        variable = relax.Var(
                            str(release.variable_name(variable)), release.annotation_of(variable)
                        )
                    results.append(variable)
                cast = isinstance(binding, relax.MatchCast)
                inner.append(
                    relax.MatchCast(variable, value, release.cast_annotation(binding))
                    if cast
                    else relax.VarBinding(variable, value)
                )
            index += 1
        blocks += [type(block)(inner)] if inner else []
    body = relax.SeqExpr(blocks, results[0] if len(results) == 1 else relax.Tuple(results))
    return _replace(mod, name, body, [*replacements.values(), *function.params], len(replacements))


def without_parameters(mod: Any, name: str, dropped: Collection[int]) -> Any:
    function = mod[name]
    params = [param for index, param in enumerate(function.params) if index not in dropped]
    inputs = int(function.attrs.get("num_input", 0))
    return _replace(mod, name, function.body, params, -sum(index < inputs for index in dropped))


def unused_parameters(function: Any) -> list[int]:
    used = _reads(function.body)
    return [index for index, param in enumerate(function.params) if param.__chandle__() not in used]


def keep_functions(mod: Any, names: Collection[str]) -> Any:
    kept = {variable: function for variable, function in mod.functions.items() if variable.name_hint in names}
    return tvm.IRModule(kept, attrs=mod.attrs, global_infos=mod.global_infos)


def reachable(mod: Any, roots: Collection[str]) -> set[str]:
    found, pending = set[str](), list(roots)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            if isinstance(mod[name], relax.Function):
                pending += [str(each.name_hint) for each in relax.analysis.all_global_vars(mod[name])]
    return found


def _replace(mod: Any, name: str, body: Any, params: list[Any], more_inputs: int) -> Any:
    builder = relax.BlockBuilder(mod)
    old = mod[name]
    builder.begin_scope(params)
    function = release.with_body(old, builder.normalize(body), params, keep_result=False)
    builder.end_scope()
    if "num_input" in old.attrs:
        function = function.with_attr("num_input", int(old.attrs["num_input"]) + more_inputs)
    builder.update_func(mod.get_global_var(name), function)
    return builder.get()
