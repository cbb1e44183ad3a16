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
    FOR_THE_VM = auto()
    """From here on, a pipeline is about memory and the VM, and no longer about operators."""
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
RESHAPES_AS_VIEWS = _row("RewriteDataflowReshape", Trait.FOR_THE_VM)
_row("ToNonDataflow", Trait.ESSENTIAL, Trait.FOR_THE_VM)
REMOVE_PURITY = _row("RemovePurityChecking", Trait.ESSENTIAL)
ALLOCATE_OUTPUTS = _row("CallTIRRewrite", Trait.ESSENTIAL, Trait.FOR_THE_VM)
PLAN_MEMORY = _row("StaticPlanBlockMemory")
CAPTURE_CUDA_GRAPHS = _row("RewriteCUDAGraph")
LOWER_ALLOCATIONS = _row("LowerAllocTensor", Trait.ESSENTIAL)
RELEASE_MEMORY = _row("KillAfterLastUse")
_row("LowerRuntimeBuiltin", Trait.ESSENTIAL)
_row("ComputePrimValue", Trait.ESSENTIAL)
LOWER_SHAPES = _row("VMShapeLower", Trait.ESSENTIAL)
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
NAMED_PIPELINES = ZERO_PIPELINE, DEFAULT_PIPELINE, FUSING_PIPELINE
PIPELINE = _row("_pipeline")
SEQUENTIAL = _row("sequential")


def has(name: str, trait: Trait) -> bool:
    return trait in _TABLE.get(name, ())


def having(trait: Trait) -> tuple[str, ...]:
    return tuple(name for name, traits in _TABLE.items() if trait in traits)


def purpose(name: str) -> str | None:
    """Say in one sentence what a pass is for."""
    return _PURPOSES.get(short_name(name))


def short_name(name: str) -> str:
    return name.removeprefix("tirx.").removeprefix("s_tir.")


# For passes in which it is normal that a value loses its shape or its type, the reason.
LOSSES = {
    LOWER_SHAPES: "That is expected here: the VM now works the shape out at run time.",
}

_PURPOSES = {
    # On the graph.
    "DispatchSampling": "Chooses the target's implementation of each sampling operator.",
    "DispatchSortScan": "Chooses the target's implementation of sorts and cumulative operators.",
    "LegalizeOps": "Replaces each operator with a call to a kernel: loops that compute it.",
    "AnnotateTIROpPattern": "Classifies each kernel, as elementwise or a reduction say, for fusion.",
    "FoldConstant": "Computes now whatever depends only on constants.",
    "FuseOps": "Groups neighbouring operators that can run as one kernel.",
    "FuseOpsByPattern": "Groups the operators that match given patterns into functions.",
    "FuseTIR": "Merges the kernels of each group into one.",
    "FuseTransposeMatmul": "Merges a transpose into the matmul that reads it.",
    "ApplyDefaultSchedule": "Uses DLight's rules to split each kernel's loops into tiles and threads.",
    "DefaultGPUSchedule": "Spreads each kernel's outer loops over GPU threads, in the simplest way.",
    "MetaScheduleApplyDatabase": "Gives each kernel the best schedule that tuning found for it.",
    "MetaScheduleTuneIRMod": "Searches for fast schedules of the module's kernels, by timing them.",
    "MetaScheduleTuneTIR": "Searches for a fast schedule of each kernel, by timing candidates.",
    "AdjustMatmulOrder": "Reorders a chain of matmuls so that it takes less arithmetic.",
    "BindParams": "Replaces parameters with constant tensors.",
    "BindSymbolicVars": "Replaces symbolic sizes with given values.",
    "BundleModelParams": "Packs a function's weights into one tuple parameter.",
    "CanonicalizeBindings": "Removes aliases and needless casts of shapes.",
    "CanonicalizeRelaxBindings": "Replaces each alias with the variable that it stands for.",
    "CanonicalizeTIRVariables": "Replaces symbolic sizes whose values are known.",
    "CombineParallelMatmul": "Joins matmuls that share their left operand into one.",
    "ConvertLayout": "Changes the order of tensors' axes, as from NCHW to NHWC.",
    "ConvertToDataflow": "Puts runs of pure operators into dataflow blocks, which passes may rewrite.",
    "DataflowUseInplaceCalls": "Lets an operator overwrite an input that nothing else needs.",
    "DeadCodeElimination": "Removes values and private functions that nothing uses.",
    "DecomposeOpsForInference": "Writes operators such as batch_norm as simpler ones, for inference.",
    "DecomposeOpsForTraining": "Writes operators such as batch_norm as simpler ones, for training.",
    "EliminateCommonSubexpr": "Computes a repeated expression only once.",
    "ExpandMatmulOfSum": "Rewrites matmul(x, A + B) as matmul(x, A) + matmul(x, B).",
    "ExpandTupleArguments": "Passes a tuple's fields to a private function one by one.",
    "FastMathTransform": "Replaces costly functions such as exp with faster approximations.",
    "Gradient": "Adds a function that also computes gradients.",
    "InlinePrivateFunctions": "Replaces each call of a private function with its body.",
    "LambdaLift": "Moves local functions out to the module.",
    "LazyTransformParams": "Has the preparation of weights load and free them one at a time.",
    "LiftTransformParams": "Moves work on weights alone to a function that is run only once.",
    "MergeCompositeFunctions": "Joins neighbouring pattern matches that go to the same library.",
    "Normalize": "Gives each nested expression a variable, and infers missing types.",
    "NormalizeGlobalVar": "Makes functions' names unique, and equal to their exported names.",
    "RemoveUnusedOutputs": "Drops the results of private functions that no caller reads.",
    "RemoveUnusedParameters": "Drops the parameters that private functions never read.",
    "ReorderTakeAfterMatmul": "Moves a take of the weights to after the matmul.",
    "RunCodegen": "Hands marked functions to an external library's code generator.",
    "ToMixedPrecision": "Runs matmuls, convolutions and some operators around them in float16.",
    "TopologicalSort": "Reorders bindings, keeping each after those that it reads.",
    # Relax Explorer's own.
    "SetFunctionAttribute": "Sets one attribute of a function.",
    "SpecializePrimFunc": "Fixes the shapes of a kernel's buffers.",
    "PowerAsProducts": "Writes small whole powers as multiplications.",
    "KeepInFloat32": "Lowers the precision of all but the named values.",
    "PackWeights": "Lays weights out in the order in which a CPU's tiled kernels read them.",
    "FastMath": "Computes exp, sigmoid, tanh and erf with polynomials that work on vectors.",
    "ScheduleForCpu": "Gives each kernel tiles, vectors and threads for a CPU.",
    # Memory and the VM.
    "RewriteDataflowReshape": "Replaces kernels that only reshape with views, which copy nothing.",
    "ToNonDataflow": "Dissolves dataflow blocks, so that later passes may add side effects.",
    "RemovePurityChecking": "Stops checking for side effects, since allocations are about to be added.",
    "CallTIRRewrite": "Allocates each kernel's output, and passes it in as an argument.",
    "StaticPlanBlockMemory": "Lets tensors that are never needed at the same time share storage.",
    "RewriteCUDAGraph": "If enabled, gathers kernel launches into CUDA graphs that can be replayed.",
    "LowerAllocTensor": "Gives a storage of its own to each tensor that memory planning left out.",
    "KillAfterLastUse": "Releases each tensor and storage after its last use.",
    "LowerRuntimeBuiltin": "Replaces allocations, views and the like with the VM's own operations.",
    "ComputePrimValue": "Makes small functions to compute scalars that depend on symbolic sizes.",
    "VMShapeLower": "Moves shape arithmetic and shape checks to run time.",
    "AttachGlobalSymbol": "Gives every function the name that it has in the built library.",
    # On kernels.
    "BindTarget": "Marks each kernel with the hardware that it is compiled for.",
    "CanonicalizeLoop": "Makes every loop start at zero and count by one.",
    "LowerCrossThreadReduction": "Has threads that share a reduction combine their partial results.",
    "LowerInitBlock": "Turns a reduction's initial value into an if on its first iteration.",
    "PlanAndUpdateBufferAllocationLocation": "Moves each allocation in to where its buffer is used.",
    "ConvertBlocksToOpaque": "Replaces each block's own indices with the loop variables behind them.",
    "LiftThreadBinding": "Lifts loops over the same thread index out to one loop around them all.",
    "ManifestSharedMemoryLocalStage": "Sends marked copies to shared memory through registers first.",
    "CompactBufferAllocation": "Shrinks each temporary buffer to the part that is used.",
    "LowerAutoCopy": "Chooses the loops of copies that are marked auto_copy.",
    "UnifyThreadBinding": "Uses one variable for each thread index, such as threadIdx.x.",
    "LowerMatchBuffer": "Replaces views into a buffer with accesses to the buffer itself.",
    "StmtSimplify": "Simplifies arithmetic, and conditions whose outcome is known.",
    "InjectPermutedLayout": "Permutes marked shared memory, so that tensor cores load it faster.",
    "AnnotateIrregularLoop": "Marks loops that have a break or a continue.",
    "InjectSoftwarePipeline": "Overlaps loading with computing, in loops that are marked for it.",
    "TransformMmaBufferLayout": "Lays out tensor cores' buffers as their mma instructions need.",
    "LowerOpaqueBlock": "Removes blocks, which leaves plain loops that can no longer be scheduled.",
    "FlattenBuffer": "Turns indices of several dimensions into one offset.",
    "BF16ComputeLegalize": "Does bfloat16 arithmetic in float32, where the target has none.",
    "FP8ComputeLegalize": "Does float8 arithmetic in a wider type, where the target has none.",
    "NarrowDataType": "Uses 32-bit indices wherever they are known to be enough.",
    "ForceNarrowIndexToInt32": "Makes all indices 32-bit, whether or not that is known to be enough.",
    "LoopPartition": "Splits marked loops, so that their main part needs no bounds check.",
    "VectorizeLoop": "Turns loops that are marked as vectorized into vector operations.",
    "InjectVirtualThread": "Interleaves the work of virtual threads inside each real thread.",
    "InjectDoubleBuffer": "Doubles marked buffers, so that one half is filled while the other is read.",
    "StorageRewrite": "Lets a kernel's temporary buffers reuse each other's memory.",
    "HoistIfThenElse": "Moves a condition out of the loops that it does not depend on.",
    "InsertHoistIfThenElse": "Moves conditions out of loops, before the result is simplified.",
    "UnrollLoop": "Replaces marked or short loops with copies of their bodies.",
    "RenormalizeSplitPattern": "Rewrites the divisions and remainders in indices to one form.",
    "RemoveNoOp": "Removes statements that do nothing.",
    "RewriteUnsafeSelect": "Makes a select that reads memory evaluate only the side that it takes.",
    "CommonSubexprElim": "Computes a repeated expression once, and keeps it in a variable.",
    "VerifyVTCMLimit": "Checks that a kernel fits a Hexagon processor's fast memory.",
    "LowerVtcmAlloc": "Lowers allocations in a Hexagon processor's fast memory.",
    "VerifyMemory": "Checks that the host's code does not touch a GPU's memory directly.",
    "AnnotateEntryFunc": "Marks the module's entry point, if only one function can be that.",
    "ThreadSync": "Adds barriers where threads exchange data through memory that they share.",
    "InferFragment": "Works out the shape and layout of each tensor core fragment.",
    "LowerThreadAllreduce": "Implements reductions across threads, by shuffles or shared memory.",
    "MergeSharedMemoryAllocations": "Packs a kernel's shared memory buffers into one allocation.",
    "SplitHostDevice": "Splits a GPU kernel from the host function that launches it.",
    "ConvertSSA": "Renames variables, so that each is defined only once.",
    "MakePackedAPI": "Adds the code that unpacks and checks a function's arguments.",
    "FP8StorageLegalize": "Stores float8 as 8-bit integers, where the target lacks that type.",
    "BF16StorageLegalize": "Stores bfloat16 as 16-bit integers, where the target lacks that type.",
    "Filter": "Keeps some of the functions. A build does so for the host, and for the device.",
    "LowerTVMBuiltin": "Turns the host's allocations and packed calls into calls of TVM's runtime.",
    "LowerWarpMemory": "Turns memory that a warp shares into registers and shuffles.",
    "LowerIntrin": "Replaces generic functions, such as exp, with the target's own.",
    "PointerValueTypeRewrite": "Gives each buffer the element or vector type that it is accessed as.",
}
_PURPOSES |= {f"{name}Inner": _PURPOSES[name] for name in (FUSE_KERNELS, "ExpandTupleArguments")}
