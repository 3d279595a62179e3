"""Which onnxruntime-gpu a check gets. These wheels admit what the real ones do."""

import importlib.metadata

import pytest

from compatrix.sources.protocol import Refused

NEEDS = ["onnxruntime-gpu"]


@pytest.fixture(autouse=True)
def releases(index):
    for version in ("12.1.105", "12.4.127", "12.9.79"):
        index.add("nvidia-cuda-runtime-cu12", version)
    index.add("nvidia-cuda-runtime", "13.0.96")
    for major, version in ((12, "8.9.2"), (12, "9.1.0"), (13, "9.19.0")):
        index.add(f"nvidia-cudnn-cu{major}", version)
    for version, runtime, cudnn in (
        ("2.2.2", "-cu12==12.1.105", "-cu12==8.9.2"),
        ("2.5.1", "-cu12==12.4.127", "-cu12==9.1.0"),
        ("2.11.0", "==13.0.96", "-cu13==9.19.0"),
    ):
        index.add("torch", version, [f"nvidia-cuda-runtime{runtime}", f"nvidia-cudnn{cudnn}"])
    files = {"onnxruntime/__init__.py": "DEVICE = 'GPU'"}
    for version in ("1.18.1", "1.20.0"):
        index.add("onnxruntime-gpu", version, files=files)
    for version, runtime, major in (("1.26.0", "-cu12~=12.0", 12), ("1.32.0", "~=13.0", 13)):
        cuda = f'nvidia-cuda-runtime{runtime}; extra == "cuda"'
        cudnn = f'nvidia-cudnn-cu{major}>=9.0,<10; extra == "cudnn"'
        index.add("onnxruntime-gpu", version, [cuda, cudnn], files)
    for version in ("1.20.0", "1.20.1", "1.26.0", "1.32.0"):
        index.add("onnxruntime", version)
    index.add("tool", "1.0.0", ["onnxruntime>=1.20"])


@pytest.fixture
def extended(open_cell):
    def extend(axes, needs=NEEDS, **keys):
        source, cell = open_cell(axes, **keys)
        return source.extend(cell, source.solve(cell), needs).versions

    return extend


def runtimes(versions):
    return {name: version for name, version in versions.items() if name.startswith("onnxruntime")}


@pytest.mark.parametrize(
    ("axes", "more", "version"),
    [
        ({"torch": "2.5.1"}, [], "1.26.0"),
        ({"torch": "2.11.0"}, [], "1.32.0"),
        ({"torch": "2.5.1", "onnxruntime": "1.20.0"}, [], "1.20.0"),
        ({"torch": "2.5.1", "onnxruntime-gpu": "auto"}, [], "1.26.0"),
        ({}, ["torch==2.5.1", "tool"], "1.26.0"),
    ],
)
def test_it_fits_torchs_cuda_and_is_the_only_runtime(extended, axes, more, version):
    assert runtimes(extended(axes, [*NEEDS, *more])) == {"onnxruntime-gpu": version}


@pytest.mark.parametrize(
    ("axes", "outcome", "cause"),
    [
        ({"torch": "2.5.1", "onnxruntime": "1.32.0"}, "conflict", "needs CUDA 13 .* has CUDA 12"),
        ({"torch": "2.2.2"}, "conflict", "no release .* CUDA 12 with cuDNN 8"),
        ({"onnxruntime": "1.20.1"}, "unavailable", "onnxruntime-gpu==1.20.1 has no build"),
        ({"onnxruntime": "1.32.0", "onnxruntime-gpu": "1.32.0"}, "conflict", "would overwrite"),
    ],
)
def test_another_release_never_stands_in(extended, axes, outcome, cause):
    with pytest.raises(Refused, match=cause) as raised:
        extended(axes)
    assert raised.value.outcome == outcome


def test_a_cell_without_torch_gets_the_libraries_of_its_cuda(extended):
    assert extended({})["nvidia-cuda-runtime"] == "13.0.96"
    assert extended({"cuda": "12.4"}) == {
        "onnxruntime-gpu": "1.26.0",
        "nvidia-cuda-runtime-cu12": "12.4.127",
        "nvidia-cudnn-cu12": "9.1.0",
    }


def test_a_package_that_requires_onnxruntime_is_given_the_gpu_build(open_cell, tmp_path):
    source, cell = open_cell({}, packages=["tool"])
    lock = source.extend(cell, source.solve(cell), NEEDS)
    source.install(lock, tmp_path / "env")
    site = source.environment(lock, tmp_path / "env").site_packages
    assert "GPU" in (site / "onnxruntime/__init__.py").read_text()
    (tool,) = importlib.metadata.distributions(name="tool", path=[str(site)])
    assert tool.requires == ["onnxruntime-gpu>=1.20"]


def test_a_yanked_release_is_taken_only_by_its_whole_version(index, extended):
    index.add("onnxruntime-gpu", "1.20.2", yanked=True)
    assert extended({}, ["onnxruntime-gpu==1.20.*"])["onnxruntime-gpu"] == "1.20.0"
    assert extended({}, ["onnxruntime-gpu==1.20.2"])["onnxruntime-gpu"] == "1.20.2"


def test_a_requirement_for_another_python_asks_for_nothing(extended):
    needs = ["onnxruntime-gpu; python_version < '3'", "onnxruntime"]
    assert runtimes(extended({}, needs)) == {"onnxruntime": "1.32.0"}
