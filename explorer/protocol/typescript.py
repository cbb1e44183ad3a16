"""Prints the protocol as Valibot schemas, from which the viewer has its types and its validation."""

import json
import sys

from msgspec import inspect

from explorer.protocol import location, messages

HEAD = '// Generated from explorer/protocol by typescript.py.\nimport * as v from "valibot";\n'
PLAIN: dict[type, str] = {
    inspect.AnyType: "v.unknown()",
    inspect.RawType: "v.unknown()",
    inspect.NoneType: "v.null()",
    inspect.BoolType: "v.boolean()",
    inspect.IntType: "v.number()",
    inspect.FloatType: "v.number()",
    inspect.StrType: "v.string()",
    inspect.BytesType: "v.string()",
}


class _Module:
    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._classes: dict[str, type] = {}

    def declare(self, name: str, schema: str) -> str:
        self.declarations[name] = (
            f"export const {name} = {schema};\nexport type {name} = v.InferOutput<typeof {name}>;"
        )
        return name

    def schema(self, kind: inspect.Type) -> str:
        match kind:
            case inspect.LiteralType():
                return f"v.picklist({json.dumps(kind.values)})"
            case inspect.UnionType():
                return f"v.union([{', '.join(map(self.schema, kind.types))}])"
            case inspect.ListType() | inspect.VarTupleType():
                return f"v.array({self.schema(kind.item_type)})"
            case inspect.TupleType():
                return f"v.strictTuple([{', '.join(map(self.schema, kind.item_types))}])"
            case inspect.DictType():
                return f"v.record(v.string(), {self.schema(kind.value_type)})"
            case inspect.StructType() | inspect.DataclassType():
                name = kind.cls.__name__
                if self._classes.setdefault(name, kind.cls) is not kind.cls:
                    raise TypeError(f"Two types of the protocol are named {name}. Rename one.")
                return name if name in self.declarations else self.declare(name, self._record(kind))
        return PLAIN[type(kind)]

    def _record(self, kind: inspect.StructType | inspect.DataclassType) -> str:
        config = getattr(kind.cls, "__struct_config__", None)
        if config and config.array_like:  # An array on the wire, and an object in the viewer.
            names = ", ".join(f"{field.name}: row[{at}]" for at, field in enumerate(kind.fields))
            items = ", ".join(self.schema(field.type) for field in kind.fields)
            return f"v.pipe(v.strictTuple([{items}]), v.transform((row) => ({{ {names} }})))"
        entries = (
            [f"{config.tag_field}: v.literal({json.dumps(config.tag)})"] if config and config.tag else []
        )
        for field in kind.fields:
            if config and config.omit_defaults and not field.required:
                assert isinstance(field.type, inspect.UnionType) and field.default is None
                entries.append(f"{field.name}: v.optional({self.schema(field.type.types[0])})")
            else:
                entries.append(f"{field.name}: {self.schema(field.type)}")
        return f"v.object({{ {', '.join(entries)} }})"


def generate() -> str:
    module = _Module()
    for name, kind in (
        ("Mode", location.Mode),
        ("Incoming", messages.Incoming),
        ("Outgoing", messages.Outgoing),
    ):
        module.declare(name, module.schema(inspect.type_info(kind)))
    requests, replies = [], []
    for request, reply in messages.reply_types().items():
        requests.append(f'  {request.__name__}: Omit<{module.schema(inspect.type_info(request))}, "kind">;')
        replies.append(f"  {request.__name__}: {module.schema(inspect.type_info(reply))},")
    tables = ["export interface Requests {", *requests, "}", "export const replies = {", *replies, "};"]
    return "\n".join([HEAD, *module.declarations.values(), *tables, ""])


if __name__ == "__main__":
    sys.stdout.write(generate())
