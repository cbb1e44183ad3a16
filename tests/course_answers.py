"""For each exercise: other forms of the right answer, and wrong answers with what each must be told.

They are expressions, evaluated at their place in the lesson. `solution` is the answer in `solutions/`.
"""

NOT_NUMBERS = {"True": "one number", "[1, 2]": "one number", "float('nan')": "one number"}
SCHEDULE = "[s := {}, b := s.get_sblock('product'), l := s.get_loops(b), {}][0]"
ON_GPU = SCHEDULE.format("sch.copy()", "{}")
ON_CPU = SCHEDULE.format("tvm.s_tir.Schedule(plain)", "{}")
BOUND = "'tir_var_upper_bound': {'rows': 8}"
CAPTURED = "'relax.rewrite_cuda_graph.capture_symbolic_vars': ['rows']"

ANSWERS = {
    "1.1": (
        ["8388608.0", "'8,388,608'", "np.prod([128, 256, 256])"],
        {"128 * 256": "loop over k", "2 * solution": "additions", "640": "too small", **NOT_NUMBERS},
    ),
    "1.2": (["2.0**18"], {"65536": "elements", "131072": "one of the two", "393216": "too large"}),
    "2.1": (["(5,)", "5", "'[5]'"], {"[2]": "axis=[1]", "[1, 5]": "wrong rank", "[3]": "size is not"}),
    "2.2": (
        ["('spare', 'hidden')", "{'spare', 'hidden'}", "'hidden, spare'"],
        {"['spare']": "missing", "[*solution, 'total']": "`total`", "['x', 'w']": "`w`"},
    ),
    "3.1": (["400**0.5", "'20'"], {"400": "160,000", "-20": "positive", "20.5": "whole"}),
    "3.2": (
        ["explorer.load(solution.replace('sized', 'cast'))"],
        {
            "solution.replace('exp(sized)', 'exp(distinct)')": "does not become a kernel",
            "solution.replace('exp(sized)', 'exp(x)')": "distinct values",
            "solution.replace('(k,)', '(8,)')": "fixed length",
            "solution.replace('(k,)', '(k, k)')": "Trying it gave",
            "solution.replace('k = T.int64()', '')": "Trying it gave",
        },
    ),
    "4.1": (
        ["','.join(solution)", "[*solution, 'DeadCodeElimination']"],
        {
            "['LegalizeOps', 'FuseOps', 'FuseTIR']": "5 kernels",
            "solution[:-1]": "5 kernels",
            "solution[::-1]": "5 kernels",
            "'zero'": "not the name",
            "['default']": "not the name",
        },
    ),
    "4.2": (
        ["' calltirrewrite'", "trace[solution]"],
        {"'FuseTIR'": "later", "'StaticPlanBlockMemory'": "before", "'CallTIR'": "no pass", "3": "a name"},
    ),
    "5.1": (["2.0", "'2'"], {"1": "too small", "3": "too large", "2.5": "too large"}),
    "5.2": (
        ["{'src': (8,)}", "{'dst': [8]}"],
        {"{'src': [16]}": "`p` no longer", "{'src': [4]}": "`p` no longer", "[8]": "dictionary"},
    ),
    "6.1": (
        ["{'R.print', 'relax.assert_op'}", "'assert_op print'"],
        {"['print']": "missing", "[*solution, 'call_tir']": "`call_tir`", "[]": "missing"},
    ),
    "6.2": (
        ["solution.replace('unused = Module.noisy(x)', 'R.print(x)')", "explorer.load(solution)"],
        {
            "SOURCE": "forced",
            "solution.replace('unused = Module.noisy(x)', '').replace('private=True, ', '')": "print nothing",
            "solution.replace('return y', 'return x')": "no longer returns",
            "solution.replace('(pure=False)', '')": "well-formed",
        },
    ),
    "7.1": (
        [f"{{{BOUND}, 'num_input': 1}}"],
        {
            "{'num_input': 1}": "still depends",
            "{'tir_var_upper_bound': {'n': 8}}": "still depends",
            "{'tir_var_upper_bound': {'rows': 0}}": "no room",
            "32": "dictionary",
        },
    ),
    "7.2": (
        [f"{{{CAPTURED}, {BOUND}, 'num_input': 1}}"],
        {
            f"{{{BOUND}, 'num_input': 1}}": "Nothing is",
            f"{{{BOUND}, {CAPTURED}}}": "softmax; then softmax",
            "solution | {'num_input': 0}": "matmul, softmax, matmul",
        },
    ),
    "8.1": (
        ["lambda mod: solution(mod)", "__import__('tvm').transform.module_pass(lambda m, _: solution(m), 0)"],
        {
            "relax.transform.LegalizeOps()": "into kernels",
            "broken": "other than",
            "replace_multiplies(lambda c: c == 3)": "other than",
            "lambda mod: mod": "changes nothing",
            "lambda _: solution(mod.clone())": "another module",
            "lambda mod: 1 / 0": "failed",
            "mod": "Give a function",
        },
    ),
    "9.1": (["256.0", "'256'"], {"32": "too small", "1024": "too large", "256.5": "too large"}),
    "9.2": (["2.0**19"], {"64**3": "additions", "3 * solution": "all its calls", "4096": "too small"}),
    "10.1": (
        ["2048.0", "'2,048'", "tvm.tirx.IntImm('int32', 2048)"],
        {"48": "too small", "8": "too small", "512": "elements", "1024": "one of the", "32768": "too large"},
    ),
    "10.2": (
        ["solution.mod"],
        {
            "sch": "global memory",
            ON_GPU.format("s.reverse_compute_at(s.cache_write(b, 0, 'shared'), l[3])"): "shared memory",
            ON_GPU.format("s.cache_write(b, 0, 'local')"): "outside the threads",
            "None": "Give the schedule",
        },
    ),
    "11.1": (
        ["TILED.replace('* 32 +', '* 35 +')"],
        {
            "TILED": "32-way",
            "TILED.replace('* 32 +', '* 34 +')": "2-way",
            "TILED.replace('t * 32 + row', 'row * 32 + t')": "result is wrong",
            "SOURCE": "no longer goes through",
        },
    ),
    "11.2": (
        ["explorer.load(solution)"],
        {
            "SUMS": "race",
            "solution.replace('range(8)', 'range(7)')": "result is wrong",
            "solution.replace('row == 0', 'row < 0')": "result is wrong",
        },
    ),
    "12.1": (
        ["'blocks[1].spatial'"],
        {"'stem'": "does more", "'blocks.0.spatial'": "does more", "'blocks.1'": "No convolution"},
    ),
    "12.2": (
        ["Net(8)"],
        {"Net()": "100%", "Net(4)": "29%", "nn.Conv2d(3, 10, 1)": "same layers", "Net": "Give a model"},
    ),
    "13.1": (["8.0", "'8'"], {"4": "one layer", "10": "prefill", "5": "too small"}),
    "13.2": (["512.0", "'512'"], {"128": "elements", "1024": "too large", "12": "too small"}),
    "14.1": (
        ["float(solution)"],
        {"len(result.kernels)": "counts kernels", "350": "too large", "solution - 1": "too small"},
    ),
    "14.2": (
        ["trace[solution]"],
        {"'FuseOps'": "later", "'AttachGlobalSymbol'": "before", "'VM'": "no pass"},
    ),
    "15.1": (
        ["solution.module"],
        {"fast": "one size", "model": "No kernel", "explorer.load('example:mlp')": "another model"},
    ),
    "15.2": (
        [
            "solution.mod",
            ON_CPU.format("v := s.split(l[1], [4, 8])[1], s.reorder(l[2], v), s.vectorize(v), "
                          "s.parallel(l[0])"),
        ],
        {
            "sch": "does not run along",
            ON_CPU.format("s.vectorize(l[1]), s.parallel(l[0])"): "does not run along",
            ON_CPU.format("s.reorder(l[2], l[1]), s.parallel(l[0])"): "not vectorized",
            ON_CPU.format("s.reorder(l[2], l[1]), s.vectorize(l[1])"): "not shared",
        },
    ),
    "16.1": (["['first']"], {"'second'": "still", "['first', 'second']": "just one", "'third'": "third"}),
    "16.2": (["'300'"], {"1": "Nothing", "100": "`second`", "1e6": "itself", "-1000": "positive"}),
}  # fmt: skip
