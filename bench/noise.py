"""`python -m bench.noise`: how often `compare` is wrong about speed, with a core kept busy."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from compatrix.system import machine

RUNTIME = "onnxruntime=1.20.1,onnx=1.17.0,numpy=1.26.4"
#: Releases of a package that makes every call of ONNX Runtime take this many times as long.
RELEASES = {"1": 1.0, "2": 1.0, "3": 1.5}
BRAKE = """\
import time, onnxruntime
run = onnxruntime.InferenceSession.run
def braked(*arguments):
    began = time.thread_time()
    outputs = run(*arguments)
    until = began + (time.thread_time() - began) * {factor}
    while time.thread_time() < until:
        pass
    return outputs
onnxruntime.InferenceSession.run = braked
"""
CASE = """\
import brake, numpy
def graph():
    import onnx.parser
    return onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
        square (float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, x) }''')
def inputs():
    yield {"x": numpy.random.rand(256, 256).astype("float32")}
"""


def write_project(folder: Path) -> None:
    (folder / "wheels").mkdir()
    for version, factor in RELEASES.items():
        info = f"brake-{version}.dist-info"
        with zipfile.ZipFile(folder / f"wheels/brake-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("brake.py", BRAKE.format(factor=factor))
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: brake\nVersion: {version}\n"
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{info}/RECORD", f"brake.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n")
    (folder / "square.py").write_text(CASE)
    (folder / "matrix.yaml").write_text("axes: {}\nindexes: [wheels]\ncases: [square.py]\n")


def verdict(folder: Path, version: str) -> str:
    ends = ["--old", f"{RUNTIME},brake=1", "--new", f"{RUNTIME},brake={version}"]
    command = [sys.executable, "-m", "compatrix", "compare", *ends, "--route", "ort-unoptimized"]
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    answer = json.loads(done.stdout)
    line = f"planted {RELEASES[version]}×: {answer['verdict']}"
    for check in answer["checks"]:
        run = check["measurements"].get("run_seconds")
        if run:
            line += f", {run['ratio']:.2f}× ({run['low']:.2f} to {run['high']:.2f})"
            line += f" in {run['rounds']} rounds"
    print(f"{line}; load {os.getloadavg()[0]:.1f}", flush=True)
    return str(answer["verdict"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.noise")
    parser.add_argument("--times", type=int, default=20, help="comparisons of each sort")
    parser.add_argument("--spinners", type=int, default=1, help="processes that keep a core busy")
    arguments = parser.parse_args()
    print(f"{machine.describe()}; {machine.cores()} cores\n", flush=True)
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(arguments.spinners)]
    alike: Counter[str] = Counter()
    planted: Counter[str] = Counter()
    try:
        with tempfile.TemporaryDirectory() as folder:
            write_project(Path(folder))
            for _ in range(arguments.times):
                alike[verdict(Path(folder), "2")] += 1
                planted[verdict(Path(folder), "3")] += 1
    finally:
        for spinner in spinners:
            spinner.kill()
    print(f"\nno difference: {dict(alike)}\nplanted slowdown: {dict(planted)}")
    return int(alike["same"] < arguments.times or planted["slower"] < 0.9 * arguments.times)


if __name__ == "__main__":
    sys.exit(main())
