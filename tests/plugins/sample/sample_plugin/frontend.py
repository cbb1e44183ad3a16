from explorer.frontends.frontend import Frontend


class Chains(Frontend):
    """A `.chain` file lists unary operators, which are applied in turn to a vector of four."""

    def accepts(self, file):
        return file.name.endswith(".chain")

    def load(self, file):
        from tvm import relax

        builder, value = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4,), "float32"))
        with builder.function("main", [value]):
            for name in file.content().decode().split():
                value = builder.emit(getattr(relax.op, name)(value), name)
            builder.emit_func_output(value)
        return builder.get(), ()
