"""Model objects as a flat table of rows, each written once and referred to by its position."""

from __future__ import annotations

import functools
import json
import operator
import types
import typing
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer.model import annotation, trace
from explorer.model.errors import InputError
from explorer.model.identity import fresh_id
from explorer.model.nesting import make_room
from explorer.tracefile import limits, schema

T = TypeVar("T")
Row = list[Any]
# For a row's name and one of its attributes, what makes the attribute from the value in the file.
Conversions = Mapping[tuple[str, str], Callable[[Any], Any]]

USUAL_DEPTH = 100
IDENTITIES = (annotation.Id, trace.FunctionId, trace.ModuleId)
ANNOTATIONS = frozenset(typing.get_args(annotation.Annotation) + typing.get_args(annotation.Dim))


class Malformed(ValueError):
    """Data that no writer of this format produces."""


@dataclass(frozen=True, slots=True)
class _Field:
    allowed: frozenset[type]
    optional: bool
    many: bool
    reference: bool
    identity: bool


def _members(hint: Any) -> list[Any]:
    union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    return [getattr(each, "__supertype__", each) for each in (typing.get_args(hint) if union else [hint])]


def _field(hint: Any) -> _Field:
    members = [each for each in _members(hint) if each is not type(None)]
    optional = len(members) < len(_members(hint))
    many = typing.get_origin(members[0]) is tuple
    if many:
        members = _members(typing.get_args(members[0])[0])
    return _Field(
        frozenset(members),
        optional,
        many,
        any(members[0] is cls for cls, _ in schema.ROWS.values()),
        any(each in IDENTITIES for each in (hint, *typing.get_args(hint))),
    )


@dataclass(frozen=True, slots=True)
class _RowKind:
    """`references` has the columns that hold other rows, each with whether it holds several."""

    name: str
    cls: type
    fields: tuple[_Field, ...]
    make: Callable[..., Any]
    read: Callable[[Any], Any]
    references: tuple[tuple[int, bool], ...]
    object_column: int | None


def _row_kind(name: str, cls: type, attributes: tuple[str, ...]) -> _RowKind:
    hints = typing.get_type_hints(cls)
    fields = tuple(_field(hints[attribute]) for attribute in attributes)

    def by_keyword(*values: Any) -> Any:
        return cls(**dict(zip(attributes, values, strict=False)))

    return _RowKind(
        name,
        cls,
        fields,
        cls if tuple(hints)[: len(attributes)] == attributes else by_keyword,  # Twice as fast by position.
        operator.attrgetter("__class__", *attributes),
        tuple((at, field.many) for at, field in enumerate(fields, 1) if field.reference),
        1 + attributes.index(schema.OBJECTS[name]) if name in schema.OBJECTS else None,
    )


@functools.cache
def _row_kinds() -> list[_RowKind]:
    return [_row_kind(name, *described) for name, described in schema.ROWS.items()]


class RowWriter:
    """`rewrites` has, for some classes, a function whose result is written in the place of each instance."""

    def __init__(self, rewrites: Mapping[type, Callable[[Any], Any]]) -> None:
        self._rewrites = rewrites
        self._kinds = {kind.cls: kind for kind in _row_kinds()}
        self._positions: dict[int, int] = {}
        self._alive: list[object] = []
        self._rows: list[Row] = []
        self._depth = 0

    def add(self, item: object) -> int:
        positions = self._positions
        position = positions.get(id(item))
        if position is not None:
            return position
        kind = self._kinds[type(item)]
        written = self._rewrites[kind.cls](item) if kind.cls in self._rewrites else item
        row = list(kind.read(written))
        row[0] = kind.name
        self._depth += 1
        if self._depth > USUAL_DEPTH:
            if self._depth > limits.NESTING.most:
                raise InputError(
                    f"A trace file cannot hold more than {limits.NESTING.most:,} {limits.NESTING.what}."
                )
            make_room(self._depth)
        for at, many in kind.references:
            value = row[at]
            if value is not None:
                row[at] = (
                    [positions.get(id(each)) or self.add(each) for each in value]
                    if many
                    else positions.get(id(value)) or self.add(value)
                )
        self._depth -= 1
        if kind.object_column:
            row[kind.object_column] = json.loads(row[kind.object_column])
        position = positions[id(item)] = len(self._alive)
        self._alive.append(item if written is item else (item, written))
        self._rows.append(row)
        return position

    def take(self) -> list[Row]:
        """The rows added since the last call."""
        rows, self._rows = self._rows, []
        return rows


class RowReader:
    """Checks every field's type, and bounds what shared rows would unfold to."""

    def __init__(self, migration: Conversions) -> None:
        self._kinds = {kind.name: kind for kind in _row_kinds()}
        self._conversions: dict[str, dict[int, Callable[[Any], Any]]] = {}
        objects = dict.fromkeys(schema.OBJECTS.items(), lambda value: json.dumps(dict(**value)))
        for (name, attribute), convert in {**objects, **migration}.items():
            self._conversions.setdefault(name, {})[schema.ROWS[name][1].index(attribute)] = convert
        self.identities: dict[int, int] = defaultdict(fresh_id)
        self._items: list[Any] = []
        self._depths: list[int] = []
        self._weights: list[int] = []

    def get(self, position: object, expected: type[T] | types.UnionType) -> T:
        if type(position) is not int or not 0 <= position < len(self._items):
            raise Malformed("it refers to a row that does not exist")
        if not isinstance(self._items[position], expected):
            raise Malformed("it refers to a row of the wrong kind")
        return self._items[position]

    def extend(self, rows: list[Row]) -> None:
        limits.ROWS.check(len(self._items) + len(rows))
        for row in rows:
            self._read(row)

    def _read(self, row: Row) -> None:
        items, depths, weights = self._items, self._depths, self._weights
        kind = self._kinds[row[0]]
        cls, fields = kind.cls, kind.fields
        values = row[1 : len(fields) + 1]  # A later release may have added fields.
        depth, weight, conversions = 0, 1, self._conversions.get(kind.name)
        for at, value in enumerate(values):
            field = fields[at]
            if conversions and at in conversions:
                values[at] = conversions[at](value)
                continue
            if value is None and field.optional:
                continue
            parts = []
            for part in value if field.many else (value,):
                if field.reference:
                    if part < 0:
                        raise Malformed("it refers to a row that does not exist")
                    weight += weights[part]
                    if depths[part] > depth:
                        depth = depths[part]
                    part = items[part]
                if type(part) not in field.allowed:
                    raise Malformed(f"a {kind.name} holds a {type(part).__name__}")
                parts.append(self.identities[part] if field.identity else part)
            values[at] = tuple(parts) if field.many else parts[0]
        if depth >= USUAL_DEPTH or weight > limits.ANNOTATION_PARTS.most:
            limits.NESTING.check(depth + 1)
            make_room(depth)
            (limits.ANNOTATION_PARTS if cls in ANNOTATIONS else limits.FUNCTION_PARTS).check(weight)
        item = kind.make(*values)
        if cls is annotation.TensorType or cls is annotation.ShapeType:
            limits.RANK.check(item.ndim or 0)
        items.append(item)
        depths.append(depth + 1)
        weights.append(weight)
