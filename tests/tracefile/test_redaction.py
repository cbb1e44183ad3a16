import json

import pytest

from explorer.tracefile.redaction import redact_json, redact_text, without_comments

REDACTED = {
    'File "/home/jo/work/net.py", line 3, in f\n    y = x  # why\nKeyError: # 3': (
        'File "net.py", line 3, in f\n    y = x\nKeyError: # 3'
    ),
    'File "C:\\Users\\Jo Doe\\net.py", line 3': 'File "net.py", line 3',
    "No such file: 'C:\\\\Users\\\\jo\\\\w.bin'": "No such file: 'w.bin'",
    "at /Users/josé/lib/site-packages/torch/nn/linear.py:12": "at torch/nn/linear.py:12",
    "cannot open '/srv/Jo Doe/weights.npz'": "cannot open 'weights.npz'",
    "HOME is /home/jo.": "HOME is ~",
    "one\n/home/jo/a and file:///home/jo/b": "one\na and file://b",
    "nvcc -I/home/jo/include": "nvcc -Iinclude",
    "/project/src/relax/ir/expr.cc:67: Check failed": "src/relax/ir/expr.cc:67: Check failed",
    " --> /home/jo/m.py:4:1\n 4 |  y = R.add(x, z)  # why": " --> m.py:4:1\n 4 |  y = R.add(x, z)",
}
UNTOUCHED = [
    "`/encoder/layer.0/attention/self/Add` (Add)",
    '"/model/layers.0/self_attn.q_proj/MatMul_output_0"',
    "a / b, a // b, (a + b)/c, x[i]/n  # with T.sblock",
    "https://tvm.apache.org/docs/index.txt and rpc://board:9090/cuda",
    "models/net.py:15 and ../net.py",
    "/* a comment */ int x; // another",
]


@pytest.mark.parametrize(("text", "expected"), [*REDACTED.items(), *zip(UNTOUCHED, UNTOUCHED, strict=True)])
def test_paths_and_quoted_comments_go_and_all_else_stays(text, expected):
    assert redact_text(text) == expected
    for is_ascii in (True, False):
        assert json.loads(redact_json(json.dumps([text], ensure_ascii=is_ascii).encode())) == [expected]


def test_a_path_stays_relative_to_the_script_or_its_package(tmp_path, monkeypatch):
    (package := tmp_path / "elsewhere/zoo").mkdir(parents=True)
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "my project")
    assert (
        redact_text(f"{tmp_path}/my project/models/net.py and {package}/vit.py")
        == "models/net.py and zoo/vit.py"
    )


def test_a_hash_in_a_string_is_no_comment():
    assert (
        without_comments("f('#1', \"it's #2\")  # it's secret\n# more\ng()") == "f('#1', \"it's #2\")\n\ng()"
    )
