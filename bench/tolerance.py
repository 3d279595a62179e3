"""Counts false alarms and missed errors on real models: `python -m bench.tolerance FOLDER`.

The folder holds NAME.onnx and NAME.inputs.npz. Each model's default session is compared between
every two of five runtimes, as `compare` does it. Then, on the newest, the output of one layer at a
time is made 1% too large, and then larger until that is called a change.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

RUNTIMES = ("1.18.1", "1.20.1", "1.23.2", "1.28.0", "1.32.0")
LAYERS = ("MatMul", "Gemm", "Conv", "FusedMatMul", "DynamicQuantizeLinear")
PLANTED = 5
FACTORS = (1.01, 1.1, 1.3, 1.5, 2, 4)
SOURCE = Path(__file__).parent.parent / "src"


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {}
        for version in RUNTIMES:
            axes = (f"onnxruntime={version}", "onnx=1.17.0", "numpy=1.26.4")
            command = ["compatrix", "env", *(f"--axis={one}" for one in axes)]
            pythons[version] = subprocess.check_output(command, cwd=scratch, text=True).strip()
        for path in sorted(Path(folder).absolute().glob("*.onnx")):
            for version, python in pythons.items():
                subprocess.run([python, "-B", __file__, path, version, scratch], check=True)


def in_one_runtime(path, version, scratch):
    sys.path.insert(0, str(SOURCE))
    from compatrix_sdk import Job, values
    from compatrix_sdk.graphs import GraphCase

    graph = GraphCase(Job({"path": path, "cwd": scratch, "report": f"{scratch}/report"}))
    own = graph.frozen(graph.outputs("ORT_ENABLE_ALL"))
    values.save(f"{scratch}/{version}", {"outputs": own})
    name, widest = Path(path).stem, 0.0
    for older in RUNTIMES[: RUNTIMES.index(version)]:
        theirs = values.restore(f"{scratch}/{older}")["outputs"]
        found, usual = graph.compared(theirs, own), graph.compared(theirs, own, strictly=True)
        widest = max(widest, distance(theirs, own))
        print(name, older, version, f"{distance(theirs, own):.2g}", word(usual), word(found))
    if version != RUNTIMES[-1]:
        return
    for position in layers_of(graph.proto):
        for factor in FACTORS:
            plant(path, position, factor, f"{scratch}/planted.onnx")
            wrong = graph.frozen(graph.run_file(f"{scratch}/planted.onnx", "ORT_ENABLE_ALL"))
            found = graph.compared(own, wrong)
            distances = f"{distance(own, wrong):.2g} (between runtimes: {widest:.2g})"
            print(name, f"node {position} times {factor}", distances, word(found))
            if found.worst:
                break


def distance(expected, actual):
    """The norm of the difference over that of the output, for the output that moved most."""
    import numpy as np

    most = 0.0
    for want, got in zip(expected[0].leaves, actual[0].leaves, strict=True):
        if want.array.shape != got.array.shape:
            return np.inf
        most = max(most, np.linalg.norm(want.array - got.array) / np.linalg.norm(want.array))
    return most


def layers_of(model):
    """The positions of a few layers that are spread over its depth."""
    layers = [number for number, node in enumerate(model.graph.node) if node.op_type in LAYERS]
    return sorted({layers[n * len(layers) // PLANTED] for n in range(PLANTED) if layers})


def plant(path, position, factor, target):
    import numpy as np
    import onnx

    model = onnx.load(path)
    tensor = onnx.numpy_helper.from_array(np.array(factor, "float32"), "planted/factor")
    model.graph.initializer.append(tensor)
    node = model.graph.node[position]
    # A quantised layer is scaled by its quantiser's second output.
    index = int(node.op_type == "DynamicQuantizeLinear")
    name, node.output[index] = node.output[index], "planted/right"
    error = onnx.helper.make_node("Mul", ["planted/right", "planted/factor"], [name])
    model.graph.node.insert(position + 1, error)
    onnx.save(model, target)


def word(comparison):
    return "changed" if comparison.worst else "same"


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(sys.argv[1])
    else:
        in_one_runtime(*sys.argv[1:])
