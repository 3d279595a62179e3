"""`doctor MODEL.onnx` on the published atlas, held against what the runtimes really do."""

import json
import subprocess

import pytest
from support import ROOT

pytestmark = pytest.mark.real

SAVE = "import sys, onnx; onnx.save(onnx.parser.parse_model(sys.argv[1]), 'model.onnx')"


def only(versions):
    """The range that has these minor releases and no others."""
    minors = [int(version.split(".")[1]) for version in versions]
    others = [f"!=1.{minor}.*" for minor in range(minors[0], minors[-1]) if minor not in minors]
    return ",".join([f">={versions[0]}", f"<={versions[-1]}", *others])


OLD_AND_NEW = only(["1.20.1", "1.32.0"])


@pytest.fixture
def doctor(real_project):
    """Save a graph, given in ONNX's text form, and return what doctor says of it."""
    python = real_project.cli("env", "--axis", "onnx=1.17.0").stdout.strip()

    def ask(graph, runtimes="==1.32.*", ir=8, opsets='"" : 17', status=0):
        flags = ("--runtimes", runtimes)
        text = f"<ir_version: {ir}, opset_import: [{opsets}]> {graph}"
        subprocess.run([python, "-c", SAVE, text], cwd=real_project.path, check=True)
        done = real_project.cli("doctor", "model.onnx", "--json", *flags, status=status)
        return json.loads(done.stdout)

    return ask


def test_the_oldest_runtime_is_named_with_what_the_one_before_refuses(doctor):
    answer = doctor("g (float[2] x) => (float[2] y) { y = Relu(x) }", ">=1.17,<1.19", ir=10)
    assert (answer["oldest_runtime"], answer["set_by"]) == ("1.18.1", ["IR version 10"])
    assert "Unsupported model IR version" in answer["refusals"]["1.17.3"]


def test_a_later_runtime_that_refuses_it_is_named_too(doctor):
    graph = "g (float8e5m2[n] x) => (int64[1] y) { y = Shape(x) }"
    answer = doctor(graph, ">=1.17,<1.19", ir=9, opsets='"" : 19')
    assert (answer["loaded_by"], answer["refused_by"]) == (["1.17.3"], ["1.18.1"])
    assert "It does not load on 1.18.1." in answer["sentence"]


def test_an_attribute_that_no_runtime_takes_is_not_said_to_load(doctor):
    graph = """g (float[1, 3, 2] x, float[1, 8, 2] w) => (float[1, 3, 1, 2] y) {
        y = LSTM <hidden_size = 2, layout = 1> (x, w, w)
    }"""
    answer = doctor(graph, status=1)
    assert (answer["oldest_runtime"], answer["loaded_by"]) == (None, [])
    assert "layout" in answer["sentence"]


def padded_pool(before):
    return f"""g (float[1, 1, 4, 4] x) => (float[1, 1, 5, 5] y) {{
        pads = Constant <value_ints = [0, 0, 1, 1, 0, 0, 1, 1]> ()
        given = {before}(x)
        wider = Pad(given, pads)
        padded = Identity(wider)
        y = MaxPool <kernel_shape = [2, 2]> (padded)
    }}"""


def test_a_pair_that_the_optimiser_gets_wrong_is_named_with_its_versions(doctor):
    answer = doctor(padded_pool("Neg"), OLD_AND_NEW, status=1)
    (pair,) = answer["failures"]
    assert (pair["check"], pair["outcome"]) == ("Pad → MaxPool", "mismatch")
    assert pair["versions"] == ["1.20.1"]


def test_a_recorded_failure_that_the_models_own_nodes_do_not_show_is_no_failure(doctor):
    """The optimiser drops a padding of zeros, which only negative values notice."""
    answer = doctor(padded_pool("Abs"), OLD_AND_NEW)
    assert (answer["failures"], answer["spared"]) == ([], ["Pad → MaxPool"])


@pytest.mark.parametrize("kind", ["float", "float16"])
def test_every_occurrence_of_a_pair_is_tried_whatever_its_type(doctor, kind):
    graph = f"""g ({kind}[1, 1, 8, 8] x) => ({kind}[1, 1, 8, 8] y) {{
        pads = Constant <value_ints = [0, 0, 0, 0, 0, 0, 1, 1]> ()
        positive = Abs(x)
        harmless = Pad(positive, pads)
        pooled = MaxPool <kernel_shape = [2, 2]> (harmless)
        negative = Neg(pooled)
        harmful = Pad(negative, pads)
        y = MaxPool <kernel_shape = [2, 2]> (harmful)
    }}"""
    (pair,) = doctor(graph, "==1.23.2", status=1)["failures"]
    assert pair["shown"].startswith("Pad (harmful)")


@pytest.mark.parametrize(("dilation", "failures"), [(1, 0), (2, 1)])
def test_an_operator_is_judged_with_the_models_own_attributes(doctor, dilation, failures):
    graph = f"""g (float[1, 1, 9] x) => (float[1, 1, ?] y) {{
        y = AveragePool <kernel_shape = [3], dilations = [{dilation}], auto_pad = "SAME_LOWER"> (x)
    }}"""
    answer = doctor(graph, ir=9, opsets='"" : 19', status=failures)
    assert len(answer["failures"]) == failures


def test_another_domains_operator_is_not_taken_for_onnxs_of_that_name(doctor):
    graph = """g (float[1, 2, 4] x, float[4, 12] w, float[12] b) => (float[1, 2, 4] y) {
        y = com.microsoft.Attention <num_heads = 2> (x, w, b)
    }"""
    answer = doctor(graph, opsets='"" : 17, "com.microsoft" : 1')
    assert (answer["verdict"], answer["no_data"]) == ("no data", ["com.microsoft.Attention"])
    assert answer["loaded_by"] == ["1.32.0"]


def test_without_the_index_it_says_only_what_it_expects(real_project, doctor, tmp_path):
    real_project.variables["COMPATRIX_CACHE_DIR"] = str(tmp_path / "cache")
    doctor("g (float[2] x) => (float[2] y) { y = Relu(x) }", ir=10)
    real_project.variables["UV_OFFLINE"] = "1"
    real_project.variables["UV_CACHE_DIR"] = str(real_project.path / "empty")
    done = real_project.cli("doctor", "model.onnx", "--json", "--runtimes", "==1.16.*")
    answer = json.loads(done.stdout)
    assert (answer["expected"], answer["oldest_runtime"]) == ({"1.16.3": False}, None)
    assert "expects 1.16.3 to refuse it" in answer["sentence"]


GENERATE = """
import random, sys, onnx, onnx_signatures as suite
chance, schemas = random.Random(0), list(suite.schemas())
made = 0
while made < int(sys.argv[1]):
    schema = chance.choice(schemas)
    signatures = suite.signatures(schema)
    usual = [one for one in signatures if set(one.values()) <= set(suite.USUAL_TYPES)]
    try:
        model = suite.one_node(schema, chance.choice(chance.choice([signatures, usual])))
    except (IndexError, TypeError):
        continue
    node = model.graph.node[0]
    for name, attribute in sorted(schema.attributes.items()):
        is_free = attribute.type.name == "INT" and all(one.name != name for one in node.attribute)
        if is_free and chance.random() < 0.5:
            node.attribute.append(onnx.helper.make_attribute(name, chance.choice([0, 1, 1, 3])))
    model.ir_version = chance.choice([8, 8, 8, 9, 10, 11])
    onnx.save(model, f"g{made}.onnx")
    made += 1
"""
SESSION = """
import os, sys, onnxruntime
for name in sys.argv[1:]:
    if not os.fork():
        try:
            onnxruntime.InferenceSession(name, providers=["CPUExecutionProvider"])
            os.write(1, name.encode() + b" ")
        finally:
            os._exit(0)
    os.wait()
"""


@pytest.mark.parametrize(
    ("count", "versions"),
    [
        (4, ["1.20.1", "1.32.0"]),
        pytest.param(200, ["1.17.3", "1.20.1", "1.23.2", "1.32.0"], marks=pytest.mark.soak),
    ],
)
def test_it_agrees_with_real_sessions_on_generated_graphs(real_project, count, versions):
    def run(script, axes, *arguments):
        python = real_project.cli("env", *(f"--axis={axis}" for axis in axes)).stdout.strip()
        command = [python, "-B", "-c", script, *arguments]
        where = {"cwd": real_project.path, "env": {"PYTHONPATH": str(ROOT / "smoke")}}
        return subprocess.run(command, **where, check=True, capture_output=True, text=True).stdout

    run(GENERATE, ["onnx=1.24.0", "onnxruntime=1.32.0"], str(count))
    names = [f"g{number}.onnx" for number in range(count)]
    loaded = {}
    for version in versions:
        loaded[version] = run(SESSION, [f"onnxruntime={version}", "numpy=1.26"], *names).split()
    print({version: len(own) for version, own in loaded.items()})
    for name in names:
        done = real_project.cli("doctor", name, "--json", "--runtimes", only(versions), status=None)
        expected = [version for version in versions if name in loaded[version]]
        assert json.loads(done.stdout)["loaded_by"] == expected, name


@pytest.mark.parametrize("content", [None, "", "version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_model_is_refused_by_name(real_project, content):
    if content is not None:
        real_project.write("broken.onnx", content)
    assert "broken.onnx" in real_project.cli("doctor", "broken.onnx", status=2).stderr


def test_a_test_whose_stored_outputs_are_wrong_is_not_held_against_the_runtime(doctor):
    """onnx 1.14.1 stored wrong outputs for two of its tests of Resize."""
    graph = """g (float[1, 1, 2, 2] x, float[4] scales) => (float[1, 1, ?, ?] y) {
        y = Resize(x, , scales)
    }"""
    answer = doctor(graph)
    assert (answer["verdict"], answer["passed"]) == ("no recorded failure", ["Resize"])
