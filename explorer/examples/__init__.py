"""Small modules that the app, the notebooks and the tests share. Load one as "example:NAME"."""

import itertools
from importlib import resources

from explorer.model import known_passes
from explorer.model.errors import InputError

# What to look for in each. These are small, and run correctly on every device.
SUMMARIES = {
    "attention": "A transformer block with a symbolic sequence length. See VMShapeLower widen every seq.",
    "mlp": "Two dense layers. See LegalizeOps turn operators into kernels and, for a GPU, "
    "FuseOps group them.",
    "convnet": "Convolution, pooling and a classifier. See which "
    "operators fuse, and the loops of each kernel.",
    "branches": "A branch, a tuple and a local function, each drawn as what it is.",
    "shapes": "A length known only at run time. See match_cast define it, and the return lose it.",
    "kernel": "A hand-written PrimFunc. See CallTIRRewrite allocate its output and pass it in.",
}
GALLERY = SUMMARIES | {
    "decoder": "A language model of six layers. See the layers fold into one, and share their kernels.",
    "race": "A GPU kernel whose blocks all add to the same sums. Press Check to see the race.",
    "transpose": "A GPU transpose through shared memory. See its bank conflict in Kernels, under Threads.",
}

# TVM's own pipelines cannot compile a local function, so a build of this example starts here.
FIRST_PASSES = {"branches": [known_passes.LIFT_LAMBDAS]}
# A file's lines with `{n}` in them are written out for each layer.
LAYERS = 6


def text(name: str) -> str:
    if name not in GALLERY:
        raise InputError(f"There is no example named {name}. There are {', '.join(GALLERY)}.")
    lines = resources.files(__name__).joinpath(f"{name}.relax").read_text(encoding="utf-8").splitlines(True)
    runs = ((repeats, "".join(run)) for repeats, run in itertools.groupby(lines, lambda line: "{n}" in line))
    return "".join(
        "".join(run.format(n=n, next=n + 1) for n in range(LAYERS)) if repeats else run
        for repeats, run in runs
    )
