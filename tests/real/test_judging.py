"""Model files on real runtimes: what counts as a change, and what proves nothing."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.real

BESIDE = ("--axis", "onnx=1.17.0", "--axis", "numpy=1.26.4")
OLD, NEW = "onnxruntime=1.18.1", "onnxruntime=1.20.1"
SAVE = """
import sys, onnx, onnxruntime
header = '<ir_version: 8, opset_import: ["" : 17]>'
onnx.save(onnx.parser.parse_model(header + sys.argv[2]), "m.onnx")
if sys.argv[1] == "ort":
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "m.ort"
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession("m.onnx", options)
"""


def python_in(project, *axes):
    return project.cli("env", *axes).stdout.strip()


@pytest.fixture
def save(real_project):
    """Save a graph, given in ONNX's text form, as m.onnx or m.ort."""
    python = python_in(real_project, "--axis", OLD, *BESIDE)

    def write(graph, suffix="onnx", script=""):
        command = [python, "-c", SAVE + script, suffix, graph]
        subprocess.run(command, cwd=real_project.path, check=True)

    return write


def compared(project, status):
    words = ("m.onnx", "--old", OLD, "--new", NEW, *BESIDE, "--rounds", "0", "--json")
    return json.loads(
        project.cli("compare", *words, "--route=ort-unoptimized", status=status).stdout
    )


def above(threshold):
    """onnxruntime 1.20.1's optimiser gets this wrong, where any input is above the threshold."""
    return f"""g (float[1, 1, 5, 5] x) => (float[1, 1, 5, 5] y) {{
        threshold = Constant <value_float = {threshold}> ()
        pads = Constant <value_ints = [0, 0, 1, 1, 0, 0, 1, 1]> ()
        over = Sub(x, threshold)
        bright = Relu(over)
        padded = Pad(bright, pads)
        y = AveragePool <kernel_shape = [3, 3], pads = [0, 0, 0, 0]> (padded)
    }}"""


def test_other_inputs_are_tried_where_the_usual_ones_leave_the_outputs_constant(real_project, save):
    save(above(10.0))
    assert compared(real_project, 1)["verdict"] == "changed"


def test_outputs_that_no_generated_input_moves_leave_a_comparison_undecided(real_project, save):
    save(above(1e9))
    answer = compared(real_project, 1)
    assert answer["verdict"] == "undecided"
    assert "output y stays constant" in answer["sentence"]


@pytest.mark.parametrize(("scale", "outcome"), [(0, "pass"), (1, "blocked")])
def test_a_model_is_random_only_if_two_runs_differ(real_project, save, scale, outcome):
    graph = """g (float[4] x, float[2] scale) => (float[4] y) {
        noise = RandomNormalLike(x)
        size = ReduceMax(scale)
        scaled = Mul(noise, size)
        y = Add(x, scaled)
    }"""
    arrays = f"x=numpy.ones(4, 'f4'), scale=numpy.full(2, {scale}, 'f4')"
    save(graph, script=f"import numpy; numpy.savez('m.inputs.npz', {arrays})")
    rows = real_project.run("m.onnx", "--axis", NEW, *BESIDE, status=scale)
    assert {row["outcome"] for row in rows.where(case="m")} == {outcome}


@pytest.mark.parametrize(("seed", "verdict"), [("<seed = 1.0>", "same"), ("", "undecided")])
def test_an_output_that_was_left_out_is_not_the_same(real_project, save, seed, verdict):
    nodes = f"y = RandomNormalLike {seed} (x) z = Abs(x)"
    save(f"g (float[64] x) => (float[64] y, float[64] z) {{ {nodes} }}")
    assert compared(real_project, int(verdict != "same"))["verdict"] == verdict


def test_a_random_ort_file_is_no_mismatch(real_project, save):
    save("g (float[64] x) => (float[64] y) { y = RandomNormalLike(x) }", "ort")
    row = real_project.run("m.ort", "--axis", NEW, *BESIDE, status=1).one(case="m")
    assert (row["outcome"], "two runs differ" in row["cause"]) == ("blocked", True)


def test_an_ort_file_gets_inputs_of_a_size_that_it_takes(real_project, save):
    graph = """g (float[n, 1, h, w] x, float[1, 1, 3, 3] kernel) => (float[n, 1, ?, ?] y) {
        y = Conv(x, kernel)
    }"""
    save(graph, "ort")
    row = real_project.run("m.ort", "--axis", NEW, *BESIDE).one(case="m")
    assert (row["outcome"], row["inputs"]) == ("pass", "generated")


DEEP = """
import numpy as np
from onnx import TensorProto, helper, numpy_helper


def graph(fault=1.0):
    random, nodes, weights = np.random.RandomState(0), [], []
    for n in range(24):
        weight = random.standard_normal((64, 64)) * 2.5 / 8 * (fault if n == 20 else 1)
        weights.append(numpy_helper.from_array(weight.astype("f4"), f"w{n}"))
        nodes.append(helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"y{n}"]))
        nodes.append(helper.make_node("Tanh", [f"y{n}"], [f"x{n + 1}"]))
    ends = [helper.make_tensor_value_info(x, TensorProto.FLOAT, [256, 64]) for x in ("x0", "x24")]
    built = helper.make_graph(nodes, "deep", ends[:1], ends[1:], weights)
    return helper.make_model(built, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def inputs():
    yield {"x0": np.random.RandomState(1).standard_normal((256, 64)).astype("f4")}


def items():
    return {"sound": 1.0, "faulty": 1.01}


def expected(item):
    x = next(inputs())["x0"].astype("f8")
    for weight in graph(item).graph.initializer:
        x = np.tanh(x @ numpy_helper.to_array(weight))
    yield x
"""


def test_a_deep_graph_may_round_as_it_does_and_may_not_be_wrong_by_a_hundredth(real_project):
    real_project.write("deep.py", DEEP)
    rows = real_project.run("deep.py", "--axis", NEW, *BESIDE, "--route=ort-unoptimized", status=1)
    sound = rows.one(case="deep::sound")
    assert (sound["outcome"], rows.one(case="deep::faulty")["outcome"]) == ("pass", "mismatch")
    assert 1e-4 < sound["metrics"]["max_error"] < 4 * sound["metrics"]["rounding"]


def test_cells_that_disagree_are_a_finding_of_run_and_of_merge(real_project, save):
    """onnxruntime 1.18.1 drops a NaN in Min, and 1.20.1 keeps it."""
    arrays = "x=numpy.array([[1], [numpy.nan], [7]], 'f4'), bound=numpy.array([5], 'f4')"
    script = f"import numpy; numpy.savez('m.inputs.npz', {arrays})"
    save(
        "g (float[3, 1] x, float[1] bound) => (float[3, 1] y) { y = Min(x, bound) }", script=script
    )
    words = (*BESIDE, "--route", "ort-unoptimized")

    def in_shards(status):
        for shard in (1, 2):
            real_project.cli("run", *words, "--shard", f"{shard}/2", "--out", f"part{shard}")
        return real_project.cli("merge", "part2", "part1", *words, "--out", "all", status=status)

    matrix = "axes: {onnxruntime: [1.18.1, 1.20.1]}\ncases: [m.onnx]\n"
    real_project.write("matrix.yaml", matrix)
    for done in (real_project.cli("run", *words, status=1), in_shards(1)):
        assert "mismatch: cells disagree on m (ort-unoptimized)" in done.stdout
    real_project.write("matrix.yaml", matrix + "known: [{when: {onnxruntime: '<1.20'}}]")
    for done in (real_project.cli("run", *words), in_shards(0), real_project.cli("results")):
        assert "mismatch*: cells disagree" in done.stdout
        assert "now passes" not in done.stderr


def test_residue_and_the_last_digits_of_printed_floats_are_no_disagreement(real_project, save):
    graph = """g (float[32, 64] x, float[64] scale) => (float[32, 1] residue, string[32, 64] text) {
        normal = LayerNormalization(x, scale)
        axes = Constant <value_ints = [1]> ()
        residue = ReduceSum(normal, axes)
        text = Cast <to = 8> (normal)
    }"""
    arrays = (
        "x=numpy.random.RandomState(0).randn(32, 64).astype('f4'), scale=numpy.full(64, 1e3, 'f4')"
    )
    save(graph, script=f"import numpy; numpy.savez('m.inputs.npz', {arrays})")
    rows = real_project.run("m.onnx", "--axis", "onnxruntime=1.20.1,1.32.0", *BESIDE)
    assert rows.where(route="onnx-reference")[0]["metrics"]["max_error"] > 1e-4


ESTIMATORS = """
import joblib, numpy, pickle
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
x, y = numpy.arange(4.0)[:, None], [0, 0, 1, 1]
joblib.dump(DecisionTreeClassifier().fit(x, y), "tree.joblib", compress=3)
linear = LogisticRegression().fit(x, y)
for name, labels in (("right", y), ("wrong", y[::-1])):
    open(f"{name}.pkl", "wb").write(pickle.dumps(linear))
    numpy.savez(f"{name}.inputs.npz", x)
    numpy.savez(f"{name}.outputs.npz", predict=labels)
class Own: pass
open("own.pkl", "wb").write(pickle.dumps(Own()))
"""


def test_a_saved_estimator_is_loaded_and_used_in_each_cell(real_project):
    numpy = ("--axis", "numpy=1.26.4")
    python = python_in(real_project, "--axis", "scikit-learn=1.2.2", *numpy)
    subprocess.run([python, "-c", ESTIMATORS], cwd=real_project.path, check=True)
    files = ("tree.joblib", "right.pkl", "wrong.pkl", "own.pkl")
    rows = real_project.run(*files, "--axis", "scikit-learn=1.2.2,1.3.0", *numpy, status=1)
    names = ("tree", "right", "wrong", "own")
    assert {name: [row["outcome"] for row in rows.where(case=name)] for name in names} == {
        "tree": ["pass", "fail"],
        "right": ["pass", "pass"],
        "wrong": ["mismatch", "mismatch"],
        "own": ["blocked", "blocked"],
    }
    assert "incompatible dtype" in rows.one(outcome="fail")["cause"]


TABLES = """
import joblib, numpy, pandas
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
frame, y = pandas.DataFrame({"a": [1.0, 2, 4], "b": [5.0, 3, 9], "c": list("xyx")}), [1.0, 2, 3]
def save(name, model, columns, inputs=None):
    joblib.dump(model.fit(frame[columns], y), f"{name}.joblib")
    if inputs:
        numpy.savez(f"{name}.inputs.npz", **{n: numpy.array(list(frame[n])) for n in inputs})
        numpy.savez(f"{name}.outputs.npz", predict=model.predict(frame[columns]))
def piped(step, column):
    return make_pipeline(make_column_transformer((step, [column])), LinearRegression())
save("reordered", LinearRegression(), ["a", "b"], "ba")
save("single", piped(StandardScaler(), "a"), ["a"], "a")
save("lacking", LinearRegression(), ["a", "b"], "ac")
save("generated", piped(StandardScaler(), "a"), ["a", "b"])
save("unfed", piped(OneHotEncoder(), "c"), ["c"])
tree = DecisionTreeRegressor().fit(frame[["a"]], y)
del tree.tree_, tree.max_features_, tree.n_outputs_
tree.fitted_ = True
joblib.dump({"model": tree, "version": 1}, "broken_inside.joblib")
pipeline = piped(StandardScaler(), "a").fit(frame, y)
del pipeline.steps
joblib.dump(pipeline, "broken.joblib")
"""


def test_an_estimator_gets_its_columns_by_name_and_passes_only_if_it_was_used(real_project):
    axes = ("--axis", "scikit-learn=1.3.0", "--axis", "numpy=1.26.4", "--axis", "pandas=2.2.3")
    subprocess.run(
        [python_in(real_project, *axes), "-c", TABLES], cwd=real_project.path, check=True
    )
    files = sorted(file.name for file in real_project.path.glob("*.joblib"))
    rows = real_project.run(*files, *axes, status=1)
    assert {row["case"]: row["outcome"] for row in rows.where(route="load")} == {
        **dict.fromkeys(("reordered", "single", "generated"), "pass"),
        **dict.fromkeys(("lacking", "unfed", "broken"), "blocked"),
        "broken_inside": "fail",
    }


DEEP_MODEL = """
import torch


class Model(torch.nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.weights = fault, torch.nn.Parameter(torch.randn(24, 64, 64) * 2.5 / 8)

    def forward(self, x):
        for number in range(24):
            is_wrong = number == 20 and torch.jit.is_tracing()
            x = torch.tanh(x @ self.weights[number] * (self.fault if is_wrong else 1.0))
        return x


class WithSize(torch.nn.Module):
    def forward(self, x):
        return [one for one in (x.shape[0], 2 * x) if torch.is_tensor(one)]


class WithText(torch.nn.Module):
    def forward(self, x):
        return "label", 2 * x


def items():
    return {"sound": Model(1.0), "faulty": Model(1.01), "size": WithSize(), "text": WithText()}


def model(item):
    return item


def inputs():
    yield (torch.randn(256, 64),)
"""


@pytest.mark.xdist_group("torch")
def test_an_export_is_a_mismatch_only_where_its_numbers_are_wrong(real_project):
    real_project.write("deep.py", DEEP_MODEL)
    axes = ("--axis", "torch=2.5.1", "--axis", NEW, *BESIDE)
    rows = real_project.run("deep.py", *axes, "--route=onnx-torchscript", status=1)
    sound, faulty, size, text = (
        rows.one(case=f"deep::{name}", route="onnx-torchscript")
        for name in ("sound", "faulty", "size", "text")
    )
    assert (size["outcome"], "also gives sizes" in size["cause"]) == ("fail", True)
    assert (text["outcome"], "lacks the model's text" in text["cause"]) == ("fail", True)
    assert (sound["outcome"], faulty["outcome"]) == ("pass", "mismatch")
    assert 1e-4 < sound["metrics"]["max_error"] < 4 * sound["metrics"]["rounding"]
