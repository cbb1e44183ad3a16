"""A block whose size is an input's, so the compiler cannot keep its threads within their registers."""
from tvm.script import ir as I
from tvm.script import tirx as T


@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(given: T.handle, made: T.handle):
        T.func_attr({"tirx.is_scheduled": True})
        n = T.int32()
        x = T.match_buffer(given, (n, 96), "float32")
        y = T.match_buffer(made, (n, 96), "float32")
        for t in T.thread_binding(n, thread="threadIdx.x"):
            with T.sblock("row"):
                held = T.sblock_alloc_buffer((96,), "float32", scope="local")
                for i in T.unroll(96):
                    held[i] = x[t, i]
                for repeat in range(n // 512):
                    for i in T.unroll(96):
                        held[i] = held[i] * T.float32(0.5) + held[(i + 1) % 96]
                for i in T.unroll(96):
                    y[t, i] = held[i]
