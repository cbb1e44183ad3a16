"""Small modules that the app, the notebooks and the tests share. Load one as "example:NAME"."""

from importlib import resources

from explorer.model import known_passes
from explorer.model.errors import InputError

# What to look for in each.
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

# TVM's own pipelines cannot compile a local function, so a build of this example starts here.
FIRST_PASSES = {"branches": [known_passes.LIFT_LAMBDAS]}


def text(name: str) -> str:
    if name not in SUMMARIES:
        raise InputError(f"There is no example named {name}. There are {', '.join(SUMMARIES)}.")
    return resources.files(__name__).joinpath(f"{name}.relax").read_text(encoding="utf-8")
