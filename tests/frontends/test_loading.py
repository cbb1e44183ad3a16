import textwrap

import numpy as np
import pytest
import tvm

import explorer
from explorer.compiler.compat import versions
from explorer.frontends.files import LARGEST_SCRIPT
from tests.kit import CASES, RELEASE, python, script, tensor

PASTES = CASES / "pastes"
MLP = explorer.examples.text("mlp")
pytestmark = [pytest.mark.releases, pytest.mark.filterwarnings("ignore:Respelled")]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: textwrap.indent(text, "    ").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace(" ", "\u00a0").encode(),
        lambda text: textwrap.indent(f"```python\n{text}```", "> ").encode(),
        lambda text: f"It's broken (see below:\n\n~~~\n{text}~~~\nThanks! é".encode(),
        lambda text: f"import missing_package\n{text.rstrip()}\nraise SystemExit(3)".encode(),
        lambda text: f"import tvm\nWIDTH = 2 * 32\nunused = 1 / 0\n{text.replace('64', 'WIDTH')}".encode(),
        lambda text: f"from tvm.script import relax as rx\n{text.replace('R.', 'rx.')}".encode(),
        lambda text: tvm.ir.save_json(explorer.load(text)).encode("utf-8-sig"),
        lambda text: explorer.load(text).script(show_meta=True).encode(),
    ],
)
def test_a_file_as_people_save_it_loads_like_a_clean_one(tmp_path, saved):
    (tmp_path / "model").write_bytes(saved(MLP))
    tvm.ir.assert_structural_equal(explorer.load(tmp_path / "model"), explorer.load(MLP))


def test_a_lone_function_and_a_module_load():
    mod = explorer.load(MLP)
    assert explorer.load(mod) is mod
    assert explorer.load(mod["main"])["main"].same_as(mod["main"])
    tvm.ir.assert_structural_equal(explorer.load(mod["main"].script()), mod)


def test_constants_printed_with_show_meta_load():
    mod = explorer.load(script(f"x: {tensor(2)}", "y = R.add(x, R.const([1.0, 2.0]))"))
    tvm.ir.assert_structural_equal(explorer.load(mod.script(show_meta=True)), mod)


def test_an_issue_body_loads_without_running_its_driver():
    assert "relu" in explorer.load(PASTES / "issue_body.md").script()


def test_the_2024_dialect_is_respelled_and_computes_the_same():
    with pytest.warns(UserWarning, match=r"Respelled.*T\.block → T\.sblock"):
        mod = explorer.load(PASTES / "dialect_2024.py")
    result = explorer.run(mod, profile=False)
    np.testing.assert_allclose(result.outputs[0], 0.5 * (result.inputs["x"] @ result.inputs["w"]), atol=1e-6)


def test_the_newest_spelling_loads_on_every_release():
    text = 'n = TypeVar("n")\n' + script(
        'x: R.Tensor((n, 2), "float32"), o: R.Any', 'y = R.call_pure_packed("f", x, ty_args=R.Tensor((n,)))'
    )
    assert "Defined by axis 0 of `x`" in explorer.trace(text, [])[0].explain("symbols")


@pytest.mark.parametrize("name", ["mlp", "shapes"])
def test_what_this_release_prints_after_legalizing_loads_and_computes_the_same(name):
    mod = explorer.load(f"example:{name}")
    printed = tvm.relax.transform.LegalizeOps()(mod).script()
    expected = explorer.run(mod, profile=False)
    again = explorer.run(printed, expected.inputs, profile=False)
    np.testing.assert_array_equal(again.outputs[0], expected.outputs[0])


def test_quoted_buffer_dimensions_are_one_int64_symbol():
    kernel = explorer.load("""
    @T.prim_func(s_tir=True)
    def main(a: T.Buffer(("n",)), b: T.Buffer(("n * 2",)), c: T.Buffer((n,))):
        n = T.int64()
        for i in range(n):
            c[i] = a[i] + b[i * 2]
    """)
    inputs = {"a": np.ones(3, "float32"), "b": np.arange(6, dtype="float32")}
    assert explorer.run(kernel, inputs, function="main", profile=False).outputs[0].tolist() == [1, 3, 5]


@pytest.mark.skipif(RELEASE == "0.27", reason="TVM 0.27 has this construct")
def test_a_kernel_parameter_that_is_a_type_var_names_the_release_that_it_needs():
    text = 'n = TypeVar("n")\n@T.prim_func\ndef f(a: T.Buffer((n,)), n: T.int64):\n    a[0] = 0'
    with pytest.raises(explorer.InputError, match=r"line 3: `n` .* needs TVM 0\.27"):
        explorer.load(text)


def test_tir_vars_become_scalar_arguments():
    text = """
    @I.ir_module
    class Module:
        @T.prim_func
        def fill(out: T.handle, n: T.int64):
            buffer = T.match_buffer(out, (n * 2,), "int64")
            for i in range(n * 2):
                with T.block("fill"):
                    v = T.axis.remap("S", [i])
                    buffer[v] = n
        @R.function
        def main(s: R.Shape(["n"])):
            n = T.int64()
            y = R.call_tir(Module.fill, (), out_sinfo=R.Tensor((n * 2,), "int64"),
                           tir_vars=R.shape([n]))
            return y
    """
    assert explorer.run(text, dims={"n": 2}, profile=False).outputs[0].tolist() == [2, 2, 2, 2]


def test_one_of_several_modules_can_be_chosen():
    with pytest.raises(explorer.InputError, match=r"Before, Expected.*--module Before"):
        explorer.load(PASTES / "two_modules.py")
    assert "exp" not in explorer.load(PASTES / "two_modules.py", module="Expected").script()


def test_ill_formed_ir_loads_with_a_finding():
    text = script(f"x: {tensor(2)}", 'y = R.call_packed("f", x, sinfo_args=R.Tensor)', dataflow=True)
    with pytest.warns(UserWarning, match="ill-formed"):
        mod = explorer.load(text)
    assert ("soundness", "y") in {(each.lens, each.binding) for each in explorer.trace(mod, [])[0].findings}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not UTF-8 text"),
        (MLP.encode("utf-16"), "save it as UTF-8"),
        (b"just some words", "holds no TVMScript"),
        (b'{"a": 1}', "not TVM's"),
        (b'{"cells": [], "nbformat": 4}', "a notebook"),
        (b'{"root_index": 0, "nodes": [], "metadata": {"tvm_version": "0.19.0"}}', "saved by TVM 0.19.0"),
        (b'{"root_index": 3, "nodes": [', "damaged or cut short"),
        (b"\x08\x07\x12\xff\xff", "not a whole ONNX model"),
        (b"#" * (LARGEST_SCRIPT + 1), "the limit for TVMScript"),
        (MLP.replace("R.add(hidden, b1)", "R.add(hidden b1)").encode(), "line 14: invalid syntax"),
        (MLP.replace("R.nn.relu", "R.nn.nonesuch").encode(), "line 15: TVM .* has no `nonesuch`"),
        (MLP.replace("hidden, b1", "hidden, b2").encode(), "line 14: In relax.add, .* not broadcastable"),
        ((PASTES / "metadata_omitted.py").read_bytes(), r"line 6: .*left out.*script\(show_meta=True\)"),
        ((PASTES / "builder_script.py").read_bytes(), "relax-explorer record"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_gets_a_message_that_names_the_cause(tmp_path, content, reason):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(explorer.InputError, match=reason):
        explorer.load(tmp_path / "input")


@pytest.mark.skipif(RELEASE == "0.25", reason="TVM 0.25 has the construct")
def test_a_construct_that_this_release_lacks_is_named():
    with pytest.raises(explorer.InputError, match=r"R.Prim\(value=...\) exists only up to TVM 0.25"):
        explorer.load(CASES / "lenses/row_count_025.py")


def test_a_dump_ir_folder_opens_with_text_for_what_does_not_parse(tmp_path):
    from tvm.ir.instrument import DumpIR

    mod = explorer.load(
        script(f"x: {tensor(2)}", "c = R.exp(R.const([1.0, 2.0])); y = R.add(x, c)", dataflow=True)
    )
    for name, module in (("plain", explorer.load(MLP)), ("constants", mod)):
        with tvm.transform.PassContext(instruments=[DumpIR(tmp_path / name)]):
            tvm.compile(tvm.relax.get_pipeline("zero")(module), "llvm")
    plain, constants = (explorer.trace(tmp_path / name) for name in ("plain", "constants"))
    assert any(change.kind == "removed" for change in plain["FuseOps"].changes)
    assert "text only" in constants.notices[1] and "metadata[" in constants["FoldConstant"].after["main"]
    assert "MakePackedAPI" not in " ".join(
        step.name for step in constants.steps[: constants["FoldConstant"].index]
    )
    constants.to_html(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("tvm_version", "ffi", "fix"),
    [("0.27.0.post1", "0.1.16", "0.1.14.post1"), ("0.25.0", "0.1.14.post1", "0.1.12")],
)
def test_a_bad_pair_of_versions_gets_the_command_that_fixes_it(tvm_version, ffi, fix):
    with pytest.raises(explorer.InputError, match=f'pip install "apache-tvm-ffi=={fix}"'):
        versions.check_pair(tvm_version, ffi)
    versions.check_pair(tvm_version, fix)


def test_the_pair_is_checked_before_tvm_is_imported(tmp_path):
    (tmp_path / "apache_tvm_ffi-0.1.16.dist-info").mkdir()
    (tmp_path / "apache_tvm_ffi-0.1.16.dist-info/METADATA").write_text(
        "Name: apache-tvm-ffi\nVersion: 0.1.16\n"
    )
    done = python(
        """
        import sys; sys.path.insert(0, sys.argv[1])
        import explorer
        for use in (explorer.load, explorer.run):
            try: use("example:mlp")
            except explorer.InputError as error: print("pip install" in str(error), "tvm" in sys.modules)
        """,
        tmp_path,
    )
    assert done.stdout == "True False\n" * 2, done.stderr
