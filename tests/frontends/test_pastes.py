import re
import textwrap

import numpy as np
import pytest
import tvm

import explorer
from explorer.compiler.options import target_spec
from tests import kit
from tests.kit import CASES, script, tensor

PASTES = CASES / "pastes"
MLP = explorer.examples.text("mlp")
SIZED = script('x: R.Tensor((N,), "float32")', "y = R.exp(x)")
pytestmark = pytest.mark.filterwarnings("ignore:Respelled")


def size_in(text):
    return int(re.search(r"x: R\.Tensor\(\((\d+)", explorer.load(text).script())[1])


def inside(header, text):
    return f"{header}\n{textwrap.indent(text, '    ')}"


ABOVE = [
    "N = 2\nN *= 2",
    "N = 2\nBIG = True\nif BIG: N = 4",
    "N = 2\nif N > 5:\n    N = 3\nelif N == 2:\n    N = 4\nelse:\n    N = 5",
    'N = 4\n"""\nN = 2\n"""',
    "N = 4\ndef other():\n    N = 2",
    "N = 4\nclass Other:\n    N = 2",
    "N = 4\nothers = [N for N in range(3)]",
    "M = N = 4",
    "M, (N, _) = 1, (4, 2)",
    "N = 2; N = 4",
    "N: int = 4\nN: int",
    "N = (\n2 +\n2\n)",
    "N = 0\nfor i in range(9):\n    if i == 4:\n        break\n    N += 1",
    "N = 1\nwhile N < 3:\n    N *= 2",
    "try:\n    import missing_package\n    N = 2\nexcept ImportError:\n    N = 4",
    "abs(N := 4)",
    "sizes = [2]\nsizes[0] = 4\nN = sizes[0]",
    "sizes = [2]\nsame = sizes\nsame.append(4)\nN = sizes[-1]",
    "def grow(held):\n    held.append(4)\nsizes = [2]\ngrow(sizes)\nN = sizes[-1]",
    "K = 1\ndef size():\n    return K * 2\nK = 2\nN = size()",
    "N = 2\ndef grow():\n    global N\n    N = 4\ngrow()",
    "it = iter([2, 4])\nB = next(it)\nN = next(it)",
    "class C:\n    n = 2\n    def double(self):\n        self.n *= 2\nc = C()\nc.double()\nN = c.n",
    "class C:\n    n = 3\n    def __init__(self):\n        C.n += 1\nc = C()\nN = C.n",
    "layers = [{'n': 1}, {'n': 2}]\nfor each in layers: each['n'] *= 2\nN = layers[1]['n']",
    "import numpy as np\na = np.zeros((2, 2), int)\nnp.fill_diagonal(a, 2)\nN = int(a.sum())",
    "s = []\n[s.append(i) for i in range(4)]\nN = len(s)",
    "s = [0] * 3\ndef register(f):\n    s.append(f)\n@register\ndef f(): pass\nN = len(s)",
    "N = 2\ndef inner():\n    global N\n    N = 4\ndef outer():\n    inner()\nouter()",
    "from math import *\nN = ceil(7 / 2)",
    "import numpy as np\nnp.random.seed(0)\nfirst = np.random.rand()\nN = int(np.random.rand() * 6)",
    "import random\nrng = random.Random(1)\nfirst = rng.random()\nN = int(rng.random() * 5)",
    "import math\nN = math.isqrt(16)",
    "from dataclasses import dataclass\n@dataclass\nclass C:\n    n: int = 2\nc = C()\nc.n = 4\nN = c.n",
    'N = 2\nif __name__ == "__main__":\n    N = 4',
]


@pytest.mark.parametrize("above", ABOVE)
def test_a_name_has_the_value_that_python_gives_it(above):
    exec(above, scope := {"__name__": "__main__"})
    assert scope["N"] == 4
    assert size_in(f"{above}\n{SIZED}\nN = 7") == 4
    assert size_in(f"It's odd (see:\n\n{above}\n{SIZED}\nAny ideas?") == 4


@pytest.mark.parametrize(
    "text",
    [
        (PASTES / "computed_constant.py").read_text(),
        f"N = 2\nif True:\n    N = 4\n    raise SystemExit\n    tvm.compile(None)\n{SIZED}",
        f"N = int(input())\nN = 4\nmissing(N)\n{SIZED}",
        "N = 2\n" + inside("def test():", f"N = 4\n{SIZED}"),
        "N = 2\n" + inside("def test():", SIZED) + "\nN = 4",
        "N = 4\n" + inside("class Test:", "N = 2\n" + inside("def test(self):", SIZED)),
        f"```python\nN = 4\n```\nN = 2\n```sh\nN=3\n```\n```\n{SIZED}```",
        f"```python\nN = 4\n```\nOutput:\n```text\nN = 3\n```\n```python\n{SIZED}```",
        f">>> N = 4\n{SIZED}",
        "N = 4\n" + inside("def make():", f"{SIZED}return Module"),
        f"sizes = [4]\nprint(sizes)\nmissing(sizes)\nN = sizes[0]\n{SIZED}",
        f"N = 2\nSOURCE = '''\nN = 4\n{SIZED}'''",
    ],
)
def test_only_what_sets_the_name_in_its_scope_is_run(text):
    assert size_in(text) == 4


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"import sys\nN = int(sys.argv[1])\n{SIZED}", r"line 2: .*`N`.*driver code, `sys.argv`"),
        (f"N = 2\nargs = parser.parse_args()\nif args.big: N = 4\n{SIZED}", "line 2: .*`args`.*driver code"),
        (f"def f():\n    open('x', 'w').write('')\n    return 4\nN = f()\n{SIZED}", "line 2: .*driver code"),
        (f"N = 2\nexec('N = 4')\n{SIZED}", "line 2: .*driver code"),
        (f"N = 2\n{inside('def test(N):', SIZED)}", "line 2: .*`N`, which is an argument of test"),
        (f"N = 2\n{inside('for N in (3, 4):', SIZED)}", "line 2: .*changes in the loop"),
        (f"N = 2\nBIG = False\nif BIG:\nN = 4\n{SIZED}", "line 4: .*in a block that cannot"),
        (f"N = 2\n%time N = N * 2\n{SIZED}", "line 2: .*cannot be read as Python"),
        (f"N = 2\nN = 4 I think\n{SIZED}", "line 2: .*cannot be read as Python"),
    ],
)
def test_a_value_that_cannot_be_known_is_refused(text, reason):
    with pytest.raises(explorer.InputError, match=reason):
        explorer.load(text)


def test_no_line_that_loses_its_indentation_is_dropped_silently():
    with pytest.raises(explorer.InputError, match=r"line 7: .*lost its indentation"):
        explorer.load(PASTES / "lost_indent.py")
    start = (PASTES / "lost_indent.py").read_text().splitlines()[:6]
    rest = ["for j in range(2):", "    A[j] = T.float32(1)", "A[3] = T.float32(2)"]
    kernel = "\n".join([*start, *(" " * 8 + line for line in rest), ""])
    for text in (kernel, (PASTES / "dialect_2024.py").read_text()):
        lines = text.splitlines()
        for at in (at for at, line in enumerate(lines) if re.match(r" +[^ #]", line)):
            damaged = "\n".join([*lines[:at], lines[at].lstrip(), *lines[at + 1 :]])
            if "@" in lines[at]:  # The line after it says where it belongs.
                tvm.ir.assert_structural_equal(explorer.load(damaged), explorer.load(text))
                continue
            with pytest.raises(explorer.InputError, match=rf"line {at + 1}\b"):
                explorer.load(damaged)


@pytest.mark.parametrize("stray", ["[12:00:01] a.cc:12: Warning: x", "of a comment", "...", "```\nand\n```"])
def test_a_line_that_interrupts_a_module_is_refused(stray):
    lines = (PASTES / "dialect_2024.py").read_text().splitlines()
    for at in (13, 15, 17, 22):
        with pytest.raises(explorer.InputError, match=rf"line ({at}|{at + 1})\b"):
            explorer.load("\n".join([*lines[:at], stray, *lines[at:]]))


def test_a_function_that_fell_out_of_its_module_gets_a_notice():
    stray = textwrap.dedent(MLP[MLP.index("    @R.function") :]).replace("main", "second")
    assert "`second`, at line" in explorer.trace(MLP + stray, []).notices[0]


def numbered(form):
    return "\n".join(form.format(at, line).rstrip() for at, line in enumerate(MLP.splitlines(), 1))


@pytest.mark.parametrize(
    "text",
    [
        *map(numbered, ["{} {}", "{:>4}  {}", "{:<4}{}", "{:>6}\t{}", "{}: {}", "{:>3} | {}", "> {} {}"]),
        *map(numbered, ["> {1}", ">{1}", "> > {1}", ">> {1}", "  > {1}", "E   {1}", ">>> {1}"]),
        ">>> import tvm\n>>> " + MLP[MLP.index("@I") :].replace("\n", "\n... ") + "\n>>> Module\nnothing",
        "In [3]: " + MLP[MLP.index("@I") :].replace("\n", "\n   ...: "),
        f"{{'kind': 'llvm'}}\n[12:00:01] built (in 3 s\n{MLP}",
        f'{{"root": 1}}\n{MLP}',
        textwrap.indent(MLP[MLP.index("@I") :], "    ").lstrip(),
        f'{MLP}\nTraceback (most recent call last):\n  File "a.py", line 3\n    mod = f(x)\nValueError: x',
        f"{MLP}\nOutput\n    x = 3\n",
        f"{MLP}\nx = 1\nprint(x, hidden)\n",
        *map(numbered, ["+{1}", "2024-01-02T03:04:05.678Z {1}", "t.py:{}:{}"]),
        numbered("{:>7} {}").replace("     14 ", "---> 14 "),
        MLP.replace("            biased", ">           biased"),
        "INFO:root:" + MLP[MLP.index("@I") :],
        f"```python\n{MLP.rstrip()}```\nThanks",
        f"{MLP}\nerror: it fails here\n{MLP.splitlines()[13]}\n",
        inside("Here it is:", MLP),
    ],
    ids=lambda text: text[:12],
)
def test_what_surrounds_each_line_of_a_paste_is_taken_off(text):
    tvm.ir.assert_structural_equal(explorer.load(text), explorer.load(MLP))


def test_the_coloured_output_of_show_loads():
    assert "relu" in explorer.load(PASTES / "coloured_show.txt").script()


@pytest.mark.parametrize(
    "passes",
    [
        "[LegalizeOps, FuseOps]",
        '["LegalizeOps", "FuseOps"]',
        "'LegalizeOps,FuseOps'",
        "LegalizeOps\n  FuseOps\n",
        '[\n    "LegalizeOps"\n    "FuseOps"\n]',
        "passes = [\n    relax.transform.LegalizeOps(),  # first\n    relax.transform.FuseOps(),\n]",
    ],
)
def test_a_list_of_passes_may_be_written_as_people_do(passes):
    assert [step.name for step in explorer.trace(MLP, passes)][1:] == ["LegalizeOps", "FuseOps"]


@pytest.mark.parametrize(("name", "factor"), [("course_by_name", 0.5), ("lowered_dump", 1)])
@pytest.mark.releases
def test_an_older_spelling_loads_with_a_notice_and_computes_the_same(name, factor):
    result = explorer.run(PASTES / f"{name}.py", profile=False)
    assert result.notes[0].startswith("Respelled")
    np.testing.assert_array_equal(result.outputs[0], next(iter(result.inputs.values())) * factor)
    assert explorer.check(PASTES / f"{name}.py").verdict == "ok"


OF_2022 = """
from __future__ import annotations
import tvm
from tvm.script import tir as T, relax as R

@tvm.script.ir_module
class Old:
    @T.prim_func
    def twice(x: T.handle, y: T.handle) -> None:
        n = T.int64(is_size_var=True)
        X = T.match_buffer(x, (n, 2), "float32")
        Y = T.match_buffer(y, (n, 2), "float32")
        for i, j in T.grid(n, 2):
            with T.block("Y"):
                vi, vj = T.axis.remap("SS", [i, j])
                Y[vi, vj] = X[vi, vj] * T.float32(2)

    @T.prim_func
    def shift(B: T.Buffer[2, "float32"], C: T.Buffer[(2,), "float32"]) -> None:
        for i in range(2):
            with T.block("C"):
                v = T.axis.remap("S", [i])
                C[v] = B[v] + T.float32(1)

    @R.function
    def main(x: Tensor((rows, 2), "float32"), b: Tensor[(2,), "float32"]) -> Tensor((_, _), "float32"):
        with R.dataflow():
            lv0 = R.call_tir(twice, (x,), (rows, 2), dtype="float32")
            lv1 = call_tir("shift", (b,), (2,), "float32")
            out = R.add(lv0, lv1)
            R.output(out)
        return out
"""


@pytest.mark.releases
def test_the_forms_of_2022_compute_what_they_did():
    result = explorer.run(OF_2022, dims={"rows": 3}, profile=False)
    np.testing.assert_allclose(result.outputs[0], result.inputs["x"] * 2 + result.inputs["b"] + 1, atol=1e-6)
    packed = script(f"x: {tensor(2)}", 'y = R.call_tir("env.relu", (x,), (2,), dtype="float32")')
    assert 'call_dps_packed("env.relu"' in explorer.load(packed).script()


@pytest.mark.releases
def test_an_allocation_with_a_body_becomes_a_buffer():
    kernel = """
    @T.prim_func
    def main(B: T.Buffer[2, "float32"], C: T.Buffer[(2,), "float32"]) -> None:
        with T.allocate([2], "float32", "global") as held:
            held_1 = T.Buffer((2,), data=held)
            with T.allocate([1], "float32", "local") as one:
                for i in range(2):
                    one[0] = T.float32(1)
                    held_1[i] = B[i]
                    C[i] = held_1[i] + one[0]
    """
    result = explorer.run(kernel, profile=False)
    np.testing.assert_array_equal(result.outputs[0], result.inputs["B"] + 1)


@pytest.mark.releases
def test_a_target_string_works_in_a_module_and_as_the_target():
    assert explorer.load(PASTES / "target_string.py")["main"].attrs["target"].attrs["mcpu"] == "x86-64"
    assert target_spec("llvm -mattr=+a,+b -num-cores 4 -fast-math") == {
        "kind": "llvm", "mattr": ["+a", "+b"], "num-cores": 4, "fast-math": True,
    }  # fmt: skip
    assert "'arch': 'sm_80'" in explorer.trace(MLP, [], "cuda -arch=sm_80").to_python()


def test_a_kernel_is_checked_for_the_target_that_it_was_printed_with():
    result = explorer.check(PASTES / "pasted_kernel_dump.py")
    assert result.verdict != "ok" and "a target of its own, metal" in result.message
    assert "thread" in result.message


@pytest.mark.releases
def test_record_runs_a_script_for_an_older_tvm_and_says_what_it_mapped(tmp_path):
    done = kit.python("from explorer import cli; cli.main()", "record", PASTES / "report_with_driver.py")
    assert "[3. 3. 3. 3. 3. 3. 3. 3. 3. 3.]" in done.stderr
    assert all(each in done.stdout for each in ("tvm.tir →", "get_block →", "tvm.nd →", "T.block →"))
    (tmp_path / "old.py").write_text(
        OF_2022
        + textwrap.dedent("""
        import tvm.tir.transform
        from tvm import relax, dlight
        from tvm.tir.schedule import Schedule
        x = relax.Var("x", relax.TensorStructInfo((2,), "float32"))
        assert x.struct_info.ndim == 1 and tvm.tir.transform.FlattenBuffer and dlight.gpu.Matmul
        assert not hasattr(tvm, "nd") and __name__ == "__main__"
        assert relax.vm.build is relax.build
        relax.transform.LegalizeOps()(Old)
        """)
    )
    found = kit.command_json("record", tmp_path / "old.py")
    assert found["steps"][-1]["name"] == "LegalizeOps" and "tvm.dlight →" in found["notices"][0]
