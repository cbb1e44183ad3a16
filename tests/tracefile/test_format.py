"""Format 1 is frozen. Its fixtures were written by 0.1.0, and the JSON beside each is what 0.1.0 read."""

import dataclasses
import gzip
import json
import typing
import zlib

import pytest

import explorer
from explorer.model import annotation, ir
from explorer.tracefile import schema
from tests import kit

FIXTURES = sorted((kit.ROOT / "tests" / "fixtures").glob("format-1*.rxtrace"))


def frames(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def rows(path):
    return [row for frame in frames(path) if frame[0] == "rows" for row in frame[1]]


def checksum(step):
    return zlib.crc32((step.after or step.before).script().encode())


def stored(path):
    trace, found = explorer.open_trace(path), {}
    for name in trace.branches:
        trace.branch = name
        found[name] = [[s.name, s.depth, s.seconds, s.error, s.changed, checksum(s)] for s in trace]
    return found


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_fixture_opens_whole_and_saves_as_the_same_rows(path, tmp_path):
    assert stored(path) == json.loads(path.with_suffix(".json").read_text())
    explorer.open_trace(path).save(tmp_path / "again")
    identities = {}
    for old, new in zip(rows(path), rows(tmp_path / "again"), strict=True):
        for name, before, after in zip(("kind", *schema.ROWS[old[0]][1]), old, new, strict=False):
            renumbered = (old[0], name) in {("Entry", "function"), ("Problem", "variable")} or name == "id"
            assert (identities.setdefault(before, after) if renumbered else before) == after


def test_the_fixtures_hold_every_kind_of_row_and_the_table_every_field():
    assert {row[0] for path in FIXTURES for row in rows(path)} == schema.ROWS.keys()
    listed = {cls: set(names) for cls, names in schema.ROWS.values()}
    assert listed == {cls: {field.name for field in dataclasses.fields(cls)} for cls in listed}
    assert {*typing.get_args(ir.Expr), *typing.get_args(annotation.Annotation)} <= listed.keys()


def test_fields_of_one_type_keep_their_meaning():
    trace = explorer.open_trace(FIXTURES[0])
    trace.branch = "main"
    assert repr(trace).startswith("the text · TVM 0.27")
    assert {(c.binding, c.after) for c in trace[-1].changes} >= {("s", "shape(m)"), ("u", "f32[n * 2 + m]")}
    assert [each.binding for each in trace[-1].findings if "ill-formed" in each.message] == ["y"]


def test_a_row_with_a_field_from_a_later_release_is_read_without_it(tmp_path):
    def extended(row):
        return [*row, *[None] * (len(schema.ROWS[row[0]][1]) + 1 - len(row)), {"later": [1]}]

    longer = [
        ["rows", [extended(row) for row in frame[1]]] if frame[0] == "rows" else frame
        for frame in frames(FIXTURES[0])
    ]
    (tmp_path / "later").write_bytes(gzip.compress("".join(f"{json.dumps(f)}\n" for f in longer).encode()))
    assert stored(tmp_path / "later") == stored(FIXTURES[0])
