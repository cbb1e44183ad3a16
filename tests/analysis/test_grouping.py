from explorer.analysis import grouping


def test_a_removed_attribute_reads_as_removed_and_an_added_one_as_added(attention):
    changes = attention["tirx.BindTarget"].changes
    removed = next(each for each in changes if "is_host_func" in (each.before or ""))
    added = next(each for each in changes if each.function == removed.function and each.before is None)
    assert (removed.kind, removed.after, added.kind) == ("rewritten", None, "rewritten")
    assert "attribute removed: tirx.is_host_func" in repr(removed)
    assert "attribute added: target" in repr(added)
    (group,) = grouping.group(changes._diff)
    assert group.heading.endswith("functions rewritten")
    assert {(row.label, row.before is None, row.after is None) for row in group.rows} == {
        ("attribute removed", False, True),
        ("attribute added", True, False),
    }


def test_an_added_function_is_not_an_added_attribute(attention):
    assert "attribute" not in repr(attention["LegalizeOps"].changes)
