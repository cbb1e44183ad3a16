"""ResNet-18 and ResNet-50 in their published layouts, with seeded random weights as constants."""

from typing import Any

import numpy as np
import tvm
from tvm import relax

from explorer.compiler.compat import release

STAGES = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}


def resnet(depth: int, size: int = 224, width: int = 64) -> tvm.IRModule:
    random = np.random.default_rng(0)
    builder, op = relax.BlockBuilder(), relax.op

    def weight(*shape: int, scale: float) -> Any:
        return relax.const(random.standard_normal(shape, dtype=np.float32) * scale)

    def convolve(x: Any, channels: int, kernel: int, stride: int, relu: bool) -> Any:
        """Batch normalisation is taken as folded into the filter and the bias, as exporters do."""
        fan = int(release.annotation_of(x).shape[1])
        filters = weight(channels, fan, kernel, kernel, scale=(fan * kernel * kernel) ** -0.5)
        y = builder.emit(op.nn.conv2d(x, filters, stride, kernel // 2))
        y = builder.emit(op.add(y, weight(1, channels, 1, 1, scale=0.1)))
        return builder.emit(op.nn.relu(y)) if relu else y

    def block(x: Any, width: int, stride: int) -> Any:
        plan = (
            [(width, 3, stride), (width, 3, 1)]
            if depth < 50
            else [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        )
        y = x
        for number, (channels, kernel, step) in enumerate(plan, 1):
            y = convolve(y, channels, kernel, step, number < len(plan))
        if stride > 1 or int(release.annotation_of(x).shape[1]) != channels:
            x = convolve(x, channels, 1, stride, False)
        return builder.emit(op.nn.relu(op.add(x, y)))

    image = relax.Var("image", release.annotation_class("Tensor")((1, 3, size, size), "float32"))
    with builder.function("main", [image]):
        with builder.dataflow():
            x = builder.emit(op.nn.max_pool2d(convolve(image, width, 7, 2, True), 3, 2, 1))
            for stage, count in enumerate(STAGES[depth]):
                for number in range(count):
                    x = block(x, width << stage, 2 if stage and not number else 1)
            features = int(release.annotation_of(x).shape[1])
            logits = builder.emit_output(
                op.matmul(op.mean(x, [2, 3]), weight(features, 1000, scale=features**-0.5))
            )
        builder.emit_func_output(logits)
    return builder.get()
