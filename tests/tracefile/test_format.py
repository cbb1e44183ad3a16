"""A fixture is never rewritten. The JSON beside each is what the release that wrote it could read."""

import dataclasses
import gzip
import json
import typing
import zlib

import pytest

import explorer
from explorer.model import annotation, ir
from explorer.protocol.kernels import GetKernels
from explorer.tracefile import schema
from tests import kit

FIXTURES = sorted((kit.ROOT / "tests" / "fixtures").glob("format-*.rxtrace"))
ORIGINS = kit.ROOT / "tests" / "fixtures" / "format-1-origins.rxtrace"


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


def seen(path):
    """What the fields that format 1 kept as JSON text give a user."""
    trace = explorer.open_trace(path)
    trace.branch = "branch 2"
    patterns = str(trace[1].explain("patterns"))
    trace.branch = "main"
    answer, branch = kit.session(trace)
    found = {
        "origin": dataclasses.asdict(trace["LegalizeOps"].lineage("relu").origin),
        "fusion": trace["FuseOps"]._record.observed.fusion_depth,
        "seconds": round(sum(row["self_seconds"] for row in trace.table("passes")), 6),
        "code": [zlib.crc32(code.code.encode()) for each in answer(GetKernels(branch)) for code in each.code],
        "log": trace[1]._record.log,
        "python": trace.to_python(),
    }
    return json.loads(json.dumps(found | {"patterns": patterns}))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_fixture_opens_whole_and_stays_so_when_it_is_saved_again(path, tmp_path):
    explorer.open_trace(path).save(again := tmp_path / "again")
    assert stored(path) == stored(again) == json.loads(path.with_suffix(".json").read_text())
    assert frames(again)[0] == ["rxtrace", schema.VERSION]
    if path.stem.endswith("origins"):
        released = json.loads(path.with_suffix(".seen.json").read_text())
        assert seen(path) == seen(again) == released | {"fusion": 3}  # The lens words it otherwise now.


def test_the_current_formats_fixtures_save_as_the_same_rows(tmp_path):
    for path in (each for each in FIXTURES if frames(each)[0][1] == schema.VERSION):
        explorer.open_trace(path).save(tmp_path / "again")
        identities = {}
        for old, new in zip(rows(path), rows(tmp_path / "again"), strict=True):
            for name, before, after in zip(("kind", *schema.ROWS[old[0]][1]), old, new, strict=True):
                renumbered = (old[0], name) in {
                    ("Entry", "function"),
                    ("Problem", "variable"),
                } or name == "id"
                assert (identities.setdefault(before, after) if renumbered else before) == after


@pytest.mark.parametrize(
    ("kind", "column", "text"),
    [
        ("Module", 4, '[[], [[0, 5]], {"main": [[0]]}]'),
        ("StepRecord", 11, '{"sources": 1}'),
        ("Action", 5, "["),
    ],
)
def test_damaged_json_in_format_1_is_refused(kind, column, text, tmp_path):
    damaged = frames(ORIGINS)
    found = (row for frame in damaged if frame[0] == "rows" for row in frame[1])
    next(row for row in found if row[0] == kind and row[column:])[column] = text
    (tmp_path / "t").write_bytes(gzip.compress("".join(f"{json.dumps(f)}\n" for f in damaged).encode()))
    with pytest.raises(explorer.InputError, match="damaged"):
        explorer.open_trace(tmp_path / "t")


def test_the_fixtures_hold_every_kind_of_row_and_the_table_every_field():
    assert {row[0] for path in FIXTURES for row in rows(path)} == schema.ROWS.keys()
    listed = {cls: set(names) for cls, names in schema.ROWS.values()}
    assert listed == {cls: set(typing.get_type_hints(cls)) for cls in listed}
    assert {*typing.get_args(ir.Expr), *typing.get_args(annotation.Annotation)} <= listed.keys()


def test_fields_of_one_type_keep_their_meaning():
    trace = explorer.open_trace(FIXTURES[0])
    trace.branch = "main"
    assert repr(trace).startswith("the text · TVM 0.27")
    assert {(c.binding, c.after) for c in trace[-1].changes} >= {("s", "shape(m)"), ("u", "f32[n * 2 + m]")}
    assert [each.binding for each in trace[-1].findings if "ill-formed" in each.message] == ["y"]


def test_a_row_with_a_field_from_a_later_release_is_read_without_it(tmp_path):
    def extended(row):
        return [*row, {"later": [1]}]

    longer = [
        ["rows", [extended(row) for row in frame[1]]] if frame[0] == "rows" else frame
        for frame in frames(FIXTURES[-1])
    ]
    (tmp_path / "later").write_bytes(gzip.compress("".join(f"{json.dumps(f)}\n" for f in longer).encode()))
    assert stored(tmp_path / "later") == stored(FIXTURES[-1])
