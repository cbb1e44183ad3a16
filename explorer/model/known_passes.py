"""All that the product knows about particular passes, by the names that TVM gives them."""

from enum import Enum, auto


class Trait(Enum):
    ESSENTIAL = auto()
    """The least that turns Relax into something the VM runs. Each leaves alone what is already lowered."""
    OPTIONAL_TIR = auto()
    """A TIR pass that a build can do without."""
    SCHEDULES = auto()
    """It schedules kernels, each by itself."""
    HAS_PARTS = auto()
    """It runs other passes, and is still one pass to its user."""
    OPAQUE = auto()
    """It runs whole builds of unrelated modules, which are counted and not kept."""
    LOWERS_TO_VM = auto()
    """A pipeline after which a build has only TIR passes left to run."""
    NEEDS_GPU_TARGET = auto()
    NEEDS_TARGET = auto()
    FOR_A_CPU = auto()
    """It depends on the CPU's vectors. Where the target names no CPU, this machine's is meant."""


_TABLE: dict[str, tuple[Trait, ...]] = {}


def _row(name: str, *traits: Trait) -> str:
    _TABLE[name] = traits
    return name


# In the order in which a build runs them.
POWER_AS_PRODUCTS = "PowerAsProducts"
SET_ATTRIBUTE = _row("SetFunctionAttribute")
SPECIALIZE_KERNEL = _row("SpecializePrimFunc")
BIND_SYMBOLS = _row("BindSymbolicVars")
LIFT_LAMBDAS = _row("LambdaLift")
_row("CanonicalizeBindings", Trait.HAS_PARTS)
_row("ExpandTupleArguments", Trait.HAS_PARTS)
_row("LiftTransformParams", Trait.HAS_PARTS)
LAZY_PARAMETERS = _row("LazyTransformParams")
NORMALIZE = _row("Normalize")
NORMALIZE_GLOBALS = _row("NormalizeGlobalVar")
DISPATCH = _row("DispatchSampling", Trait.ESSENTIAL), _row("DispatchSortScan", Trait.ESSENTIAL)
MIXED_PRECISION = _row("ToMixedPrecision")
KEEP_IN_FLOAT32 = _row("KeepInFloat32", Trait.HAS_PARTS)
DECOMPOSE = _row("DecomposeOpsForInference", Trait.HAS_PARTS)
CONVERT_LAYOUT = _row("ConvertLayout")
PACK_WEIGHTS = _row("PackWeights", Trait.FOR_A_CPU)
FUSE_TRANSPOSE = _row("FuseTransposeMatmul", Trait.HAS_PARTS)
LEGALIZE = _row("LegalizeOps", Trait.ESSENTIAL)
ANNOTATE_KINDS = _row("AnnotateTIROpPattern")
FOLD = _row("FoldConstant", Trait.OPAQUE)
FUSE_BY_PATTERN = _row("FuseOpsByPattern")
FUSE = _row("FuseOps")
FUSE_KERNELS = _row("FuseTIR", Trait.HAS_PARTS)
DROP_UNUSED = _row("DeadCodeElimination")
FAST_MATH = _row("FastMath")
SCHEDULE_FOR_CPU = _row("ScheduleForCpu", Trait.SCHEDULES, Trait.FOR_A_CPU)
_row("MetaScheduleTuneIRMod", Trait.OPAQUE)
_row("MetaScheduleTuneTIR", Trait.OPAQUE)
APPLY_DATABASE = _row("MetaScheduleApplyDatabase", Trait.SCHEDULES)
DLIGHT = _row("ApplyDefaultSchedule", Trait.SCHEDULES, Trait.NEEDS_GPU_TARGET)
_row("s_tir.DefaultGPUSchedule", Trait.SCHEDULES, Trait.NEEDS_GPU_TARGET)
_row("DefaultGPUSchedule", Trait.SCHEDULES)
_row("ToNonDataflow", Trait.ESSENTIAL)
REMOVE_PURITY = _row("RemovePurityChecking", Trait.ESSENTIAL)
_row("CallTIRRewrite", Trait.ESSENTIAL)
PLAN_MEMORY = _row("StaticPlanBlockMemory")
CAPTURE_CUDA_GRAPHS = _row("RewriteCUDAGraph")
_row("LowerAllocTensor", Trait.ESSENTIAL)
_row("LowerRuntimeBuiltin", Trait.ESSENTIAL)
_row("ComputePrimValue", Trait.ESSENTIAL)
_row("VMShapeLower", Trait.ESSENTIAL)
_row("AttachGlobalSymbol", Trait.ESSENTIAL)
BIND_TARGET = _row("tirx.BindTarget", Trait.NEEDS_TARGET)
_row("s_tir.LoopPartition", Trait.OPTIONAL_TIR)
_row("s_tir.HoistIfThenElse", Trait.OPTIONAL_TIR, Trait.HAS_PARTS)
UNROLL = _row("tirx.UnrollLoop", Trait.OPTIONAL_TIR)
_row("tirx.CommonSubexprElim", Trait.OPTIONAL_TIR)
THREAD_SYNC = _row("s_tir.ThreadSync")
SPLIT_HOST_DEVICE = _row("tirx.SplitHostDevice", Trait.HAS_PARTS)
FILTER = _row("tirx.Filter")
LOWER_HOST_CALLS = _row("tirx.LowerTVMBuiltin")
# The pipelines that can be asked for, and the steps that TVM wraps around a pipeline's passes.
ZERO_PIPELINE = _row("zero")
DEFAULT_PIPELINE = _row("default", Trait.LOWERS_TO_VM)
FUSING_PIPELINE = _row("fusing", Trait.LOWERS_TO_VM, Trait.NEEDS_TARGET)
PIPELINE = _row("_pipeline")
SEQUENTIAL = _row("sequential")


def has(name: str, trait: Trait) -> bool:
    return trait in _TABLE.get(name, ())


def having(trait: Trait) -> tuple[str, ...]:
    return tuple(name for name, traits in _TABLE.items() if trait in traits)
