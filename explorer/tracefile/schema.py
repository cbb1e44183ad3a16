"""The rows of trace format 2. This table is the format; the classes that it names are free to change.

A row is its name here, and then the listed attributes in order. A field may be added at the end of
a row if its attribute has a default. Any other change needs a new version and a migration.
"""

from explorer.model import annotation, ir, observations, origins, trace

VERSION = 2

ROWS: dict[str, tuple[type, tuple[str, ...]]] = {
    "Number": (annotation.Number, ("value",)),
    "Symbol": (annotation.Symbol, ("id", "name")),
    "Formula": (annotation.Formula, ("op", "args")),
    "TensorType": (annotation.TensorType, ("dtype", "ndim", "dims", "vdevice", "shape_variable")),
    "ShapeType": (annotation.ShapeType, ("ndim", "dims")),
    "ScalarType": (annotation.ScalarType, ("dtype", "value")),
    "TupleType": (annotation.TupleType, ("fields",)),
    "FunctionType": (annotation.FunctionType, ("params", "result", "pure", "derive")),
    "TopType": (annotation.TopType, ("name",)),
    "OtherType": (annotation.OtherType, ("text",)),
    "Attribute": (ir.Attribute, ("name", "text")),
    "Variable": (ir.Variable, ("id", "name", "annotation")),
    "Operator": (ir.Operator, ("name", "pure", "legalizable", "builtin")),
    "Global": (ir.Global, ("name",)),
    "Extern": (ir.Extern, ("name",)),
    "Constant": (ir.Constant, ("annotation", "digest", "text")),
    "Literal": (ir.Literal, ("text",)),
    "Scalar": (ir.Scalar, ("value",)),
    "Shape": (ir.Shape, ("dims",)),
    "Tuple": (ir.Tuple, ("fields",)),
    "Item": (ir.Item, ("source", "index")),
    "Call": (ir.Call, ("callee", "args", "attributes", "annotations")),
    "MatchCast": (ir.MatchCast, ("source", "annotation")),
    "If": (ir.If, ("condition", "then", "otherwise")),
    "Binding": (ir.Binding, ("variable", "value")),
    "Block": (ir.Block, ("dataflow", "bindings")),
    "Body": (ir.Body, ("blocks", "result")),
    "Function": (ir.Function, ("params", "body", "result", "pure", "attributes")),
    "Kernel": (ir.Kernel, ("params", "annotation", "attributes")),
    "Origin": (trace.Origin, ("title", "tvm", "term", "target")),
    "Entry": (trace.Entry, ("name", "function", "kind", "declared")),
    "Module": (trace.Module, ("id", "entries", "attributes", "origins")),
    "Action": (trace.Action, ("kind", "text", "base", "target", "options", "python")),
    "StepRecord": (
        trace.StepRecord,
        (
            "name",
            "depth",
            "before",
            "after",
            "seconds",
            "error",
            "folded",
            "action",
            "log",
            "code",
            "observed",
        ),
    ),
    "Problem": (trace.Problem, ("reason", "function", "variable")),
    "ValueOrigin": (origins.ValueOrigin, ("name", "operator", "file", "line", "code", "modules")),
    "BindingOrigins": (origins.BindingOrigins, ("function", "position", "origins")),
    "NamedBinding": (observations.NamedBinding, ("name", "repeats")),
    "SketchRow": (observations.SketchRow, ("depth", "wanted", "found", "differs")),
    "PatternAttempt": (observations.PatternAttempt, ("root", "outcome", "members", "reason", "sketch")),
    "PatternUse": (observations.PatternUse, ("name", "text", "function", "rewrites", "attempts")),
    "DeviceSource": (observations.DeviceSource, ("kind", "target", "text")),
    "PassObservations": (
        observations.PassObservations,
        ("patterns", "fusion_depth", "codegen_seconds", "sources"),
    ),
}

# A PassContext's options may be any plain values, so the file has them as an object and the model as its
# text.
OBJECTS = {"Action": "options"}
