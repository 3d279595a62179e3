"""`compatrix compare` and model files, on real runtimes."""

import json

import pytest
from support import wheel

pytestmark = [pytest.mark.real, pytest.mark.soak]

# Each release of `knob` does something to ONNX Runtime, as a real dependency might.
KNOB = """
import time, onnxruntime
run = onnxruntime.InferenceSession.run
def changed(*arguments):
    outputs = run(*arguments)
    {change}
    return outputs
onnxruntime.InferenceSession.run = changed
"""
CHANGES = {"1": "pass", "2": "outputs[0][0, 0] = 9", "3": "time.sleep(0.01)"}
GRAPH = """
import knob, numpy as np
def graph():
    import onnx.parser
    return onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
        g (float[2, 2] x) => (float[2, 2] y) { y = Relu(x) }''')
def inputs():
    yield {"x": np.float32([[1, 2], [3, 4]])}
"""
WRITE_ORT = """
import numpy as np, onnx.parser, onnxruntime
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
    g (float[2] x) => (float[2] y) { y = Relu(x) }''')
for name, y in (("right", [0, 2]), ("wrong", [0, 3]), ("near", [0, 3]), ("bare", None)):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = f"{name}.ort"
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    if y:
        np.savez(f"{name}.inputs.npz", x=np.float32([-1, 2]))
        np.savez(f"{name}.outputs.npz", y=np.float32(y))
"""
WRITE_TORCH = """
import numpy as np, torch
net, x = torch.nn.Sequential(torch.nn.Linear(3, 2)), torch.randn(4, 3)
torch.export.save(torch.export.export(net, (x,)), "program.pt2")
for name in ("traced", "unfed"):
    torch.jit.trace(net, x).save(f"{name}.pt")
np.savez("traced.inputs.npz", x.numpy())
np.savez("traced.outputs.npz", net(x).detach().numpy())
"""
RUNTIME = "onnxruntime=1.20.1,onnx=1.17.0,numpy=1.26.4"


@pytest.fixture
def knob(real_project):
    for version, change in CHANGES.items():
        name, data = wheel("knob", version, files={"knob.py": KNOB.format(change=change)})
        real_project.write(f"wheels/{name}", "").write_bytes(data)
    real_project.write("matrix.yaml", "axes: {}\nindexes: [wheels]\ncases: [relu.py]")
    real_project.write("relu.py", GRAPH)

    def compare(version, *more):
        ends = ("--old", f"{RUNTIME},knob=1", "--new", f"{RUNTIME},knob={version}")
        done = real_project.cli(
            "compare", *ends, "--route", "ort-unoptimized", "--json", *more, status=1
        )
        answer = json.loads(done.stdout)
        return answer, next(one for one in answer["checks"] if one["route"] == "outputs")

    return compare


def test_it_measures_how_far_outputs_move(knob):
    answer, outputs = knob("2", "--rounds", "0")
    assert (answer["verdict"], answer["culprits"]) == ("changed", ["knob"])
    assert (outputs["max_error"], outputs["top1_changed"], outputs["top1_total"]) == (8, 1, 2)
    assert outputs["cosine"] == pytest.approx(38 / (30 * 110) ** 0.5)


def test_it_finds_a_sleep_hundreds_of_times_as_long_as_the_model(knob):
    answer, outputs = knob("3")
    assert (answer["verdict"], outputs["max_error"]) == ("slower", 0)
    assert outputs["measurements"]["run_seconds"]["low"] > 1.1


def test_bisect_follows_a_change_in_outputs_and_a_slowdown(knob, real_project):
    axes = [word for value in RUNTIME.split(",") for word in ("--axis", value)]
    search = ("bisect", "knob", "--good", "2", "--bad", "3", *axes, "--json")
    slow = real_project.cli(*search, "--route", "ort-unoptimized", "--slower-than", "2")
    assert json.loads(slow.stdout)["first_bad"] == "3"
    search = ("bisect", "knob", "--good", "1", "--bad", "2", *axes, "--json")
    moved = real_project.cli(*search, "--route", "baseline", "--baseline", "knob=1")
    assert json.loads(moved.stdout)["first_bad"] == "2"


def test_an_ort_file_is_held_to_its_outputs_and_its_settings(real_project):
    real_project.write("write.py", WRITE_ORT)
    axes = [word for value in RUNTIME.split(",") for word in ("--axis", value)]
    real_project.cli("env", *axes, "--", "python", "write.py")
    real_project.write("near.toml", "atol = 1.5")
    rows = real_project.run("right.ort", "wrong.ort", "near.ort", "bare.ort", *axes, status=1)
    assert {row["case"]: (row["outcome"], row["inputs"]) for row in rows.where(route="load")} == {
        "right": ("pass", "given"),
        "wrong": ("mismatch", "given"),
        "near": ("pass", "given"),
        "bare": ("pass", "generated"),
    }


def test_torch_files_are_cases(real_project):
    real_project.write("write.py", WRITE_TORCH)
    numpy = ("--axis", "numpy=1.26.4")
    real_project.cli(
        "env", "--axis", "torch=2.5.1", *numpy, "--with", "setuptools", "--", "python", "write.py"
    )
    files = ("program.pt2", "traced.pt", "unfed.pt")
    rows = real_project.run(*files, "--axis", "torch=2.5.1,2.11.0", *numpy, status=1)
    assert rows.one(case="program", torch="2.5.1")["outcome"] == "pass"
    assert rows.one(case="program", torch="2.11.0")["outcome"] == "fail"
    assert {row["outcome"] for row in rows.where(case="traced")} == {"pass"}
    assert "save them as unfed.inputs.npz" in rows.one(case="unfed", torch="2.5.1")["cause"]


def test_upgrade_holds_a_model_to_its_old_outputs(knob, real_project):
    ends = ("--old", f"{RUNTIME},knob=1", "--new", f"{RUNTIME},knob=2")
    done = real_project.cli("upgrade", *ends, "--route", "ort-unoptimized", "--json")
    answer = json.loads(done.stdout)
    assert (answer["constraints"], answer["breaks"][0]["culprits"]) == (["knob<2"], ["knob"])
