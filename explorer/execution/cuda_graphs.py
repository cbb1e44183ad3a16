"""A module that RewriteCUDAGraph has been through, where its kernels have to run one by one."""

from typing import Any

from tvm import relax

RUN_GRAPH = "vm.builtin.cuda_graph.run_or_capture"
CACHED_STORAGE = "vm.builtin.cuda_graph.get_cached_alloc"


def without_graphs(lowered: Any) -> Any:
    """Each captured function is simply called. On a CPU, TVM's builtin would run it twice."""

    @relax.expr_functor.mutator
    class Plain(relax.PyExprMutator):
        def visit_call_(self, call: Any) -> Any:
            builtin = getattr(next(iter(call.args), None), "global_symbol", None)
            if builtin not in (RUN_GRAPH, CACHED_STORAGE):
                return self.visit_expr_post_order(call)
            function, args, *_ = self.visit_expr(call.args[1]).fields
            return relax.Call(function, list(args.fields) if builtin == RUN_GRAPH else [])

    plain = lowered.clone()
    for name, function in lowered.functions.items():
        if isinstance(function, relax.Function):
            plain[name] = Plain(lowered).visit_expr(function)
    return plain
