"""The cuda axis, on loopback indexes. These wheels stand for torch's; no GPU is involved."""

import pytest
from support import Index, wheel

from compatrix.sources.protocol import Refused
from compatrix.system import machine

pytestmark = pytest.mark.skipif(machine.subdir() != "linux-64", reason="its wheels are linux-64's")

RUNTIME = 'nvidia-cuda-runtime-cu12==12.4.127; platform_machine == "x86_64" and os_name == "posix"'
CASE = "import torch, torchvision\nprint('built', torch.version.cuda, torchvision.VERSION)\n"


def add_torch(index, version, cuda, requires=(), **more):
    files = {"torch/__init__.py": "from . import version", "torch/version.py": f"cuda = {cuda!r}"}
    index.add("torch", version, requires, files, **more)


class PyTorch:
    """An index for each label under one base, laid out as PyTorch's is.

    Its pages are HTML. A wheel lies in its label's folder, or else in the top one.
    """

    def __init__(self):
        self.server, self.pages = Index(), {}
        self.server.fault = self.answer

    def add(self, label, name, version, cuda=None, requires=(), **more):
        """`hashed=False` lists no hash, `touched` gives a date, and `top` is for the top folder."""
        if name == "torch":
            add_torch(self.server, version, cuda, requires, **more)
        else:
            self.server.add(name, version, requires, **more)
        _, entry, _ = list(self.server.files.values())[-1]
        folder = "/files" if more.get("top") else f"/files/{label}"
        url = f"{folder}/{entry['filename'].replace('+', '%2B')}"
        if more.get("hashed", True):
            url += f"#sha256={entry['hashes']['sha256']}"
        date = f' data-upload-time="{more["touched"]}T00:00:00Z"' if "touched" in more else ""
        link = f'<a href="{url}"{date}>wheel</a>'
        self.pages.setdefault(f"/simple/{label}/{name}/", []).append(link)

    def answer(self, handler):
        if handler.path in self.pages:
            return handler.answer(200, "".join(self.pages[handler.path]).encode(), "text/html")
        return not handler.path.startswith("/files/") and handler.answer(404)


@pytest.fixture
def pytorch(project, index):
    """PyPI has torch 2.5.1 and 2.6.0 for CUDA 12.4; PyTorch's index has 2.5.1's other builds."""
    theirs = PyTorch()
    project.variables["COMPATRIX_PYTORCH_INDEX"] = theirs.server.url
    index.add("nvidia-cuda-runtime-cu12", "12.4.127")
    for torch, vision, date in (
        ("2.5.1", "0.20.1", "2024-10-29"),
        ("2.6.0", "0.21.0", "2025-01-29"),
    ):
        add_torch(index, torch, "12.4", [RUNTIME], date=date)
        index.add("torchvision", vision, [f"torch=={torch}"], date=date)
    for label, cuda in (("cpu", None), ("cu121", "12.1")):
        theirs.add(label, "torch", f"2.5.1+{label}", cuda)
        theirs.add(label, "torchvision", f"0.20.1+{label}", requires=["torch==2.5.1"])
    project.write("case.py", CASE)
    yield theirs
    theirs.server.stop()


def test_each_value_installs_its_build_and_the_matching_torchvision(project, pytorch):
    rows = project.run("case.py", "--axis", "torch=2.5.1", "--axis", "cuda=cpu,12.1,12.4,11.8")
    for cuda, said in (("cpu", "None 0.20.1+cpu"), ("12.1", "12.1 0.20.1+cu121")):
        assert f"built {said}\n" in rows.one(cuda=cuda, case="case", outcome="pass")["log"]
    assert "built 12.4 0.20.1\n" in rows.one(cuda="12.4", case="case", outcome="pass")["log"]
    missing = rows.one(cuda="11.8", route="env", outcome="unavailable")
    assert "no build for CUDA 11.8" in missing["cause"]


def test_a_configured_index_comes_first_and_then_pypis_own_build(project, pytorch):
    own = Index()
    try:
        add_torch(own, "2.6.0+cu124", "12.4")
        add_torch(own, "2.5.1+cu118", "11.8")
        axes = 'axes: {torch: [2.5.1, 2.6.0], cuda: ["12.4"]}'
        project.write("matrix.yaml", f"{axes}\nindexes: [{own.url}]\ncases: [case.py]")
        both = {"UV_INDEX_STRATEGY": "unsafe-best-match"}
        rows = project.run("--solve-only", env=both).where(case="case")
    finally:
        own.stop()
    assert [row["packages"]["torch"] for row in rows] == ["2.5.1", "2.6.0+cu124"]
    assert [row["packages"]["torchvision"] for row in rows] == ["0.20.1", "0.21.0"]
    assert pytorch.server.requests == []


def test_an_open_version_settles_on_a_release_that_has_the_build(project, pytorch):
    axes = ("--axis", "torch=auto,latest,lowest,2.6", "--axis", "cuda=12.1")
    rows = project.run("case.py", "--solve-only", *axes).where(route="env")
    found = {row["axes"]["torch"]: row["packages"].get("torch", row["outcome"]) for row in rows}
    assert found == {
        **dict.fromkeys(("auto", "latest", "lowest"), "2.5.1+cu121"),
        "2.6": "unavailable",
    }


def test_a_torch_that_only_a_case_needs_is_the_cells_build_too(project, pytorch):
    row = project.run("case.py", "--axis", "cuda=cpu").one(case="case")
    assert "built None 0.20.1+cpu" in row["log"]


def test_a_torchvision_without_the_build_is_unavailable_and_never_mixed_in(project, pytorch):
    pytorch.add("cu126", "torch", "2.6.0+cu126", "12.6")
    rows = project.run("case.py", "--axis", "torch=2.6.0", "--axis", "cuda=12.6", status=1)
    assert rows.one(route="env")["outcome"] == "pass"
    assert rows.one(case="case", outcome="unavailable")["cause"].startswith("torchvision==0.21.0")


def test_a_wheel_that_is_not_what_its_label_says_does_not_pass(project, pytorch):
    pytorch.add("cu126", "torch", "2.6.0+cu126", "12.8")
    rows = project.run("case.py", "--with", "torch", "--axis", "cuda=12.6", status=1)
    assert "torch is for 12.8" in rows.one(route="env", outcome="unavailable")["cause"]
    assert not rows.where(outcome="pass")


def test_foreign_platforms_get_their_own_builds(project, pytorch):
    pytorch.add("cu121", "torch", "2.6.0", "12.1", tag="py3-none-manylinux_2_28_aarch64")
    axes = ("--axis", "platform=linux-aarch64,osx-arm64", "--axis", "cuda=cpu,12.1")
    rows = project.run("case.py", "--route", "env", "--axis", "torch=2.6.0", *axes)
    # The default build needs CUDA's runtime on linux-64 alone.
    assert {row["outcome"] for row in rows.where(cuda="cpu")} == {"not-run"}
    assert rows.one(cuda="12.1", platform="osx-arm64")["outcome"] == "unavailable"
    unlabelled = rows.one(cuda="12.1", platform="linux-aarch64", outcome="not-run")
    assert unlabelled["lock"] != rows.one(cuda="cpu", platform="linux-aarch64")["lock"]


@pytest.mark.parametrize("status", [404, 503])
def test_an_index_that_does_not_answer_is_an_error_and_not_a_missing_build(
    project, pytorch, status
):
    pytorch.server.fault = lambda handler: handler.answer(status)
    rows = project.run("case.py", "--axis", "torch=2.5.1", "--axis", "cuda=12.1", status=3)
    assert {row["outcome"] for row in rows} == {"error"}


def test_as_of_and_pin_patches_reach_pytorchs_index(project, index, pytorch):
    index.add("sympy", "1.13.1")
    index.add("sympy", "1.13.3")
    pytorch.add("cu118", "torch", "2.5.1+cu118", "11.8", ["sympy==1.13.1"])
    pytorch.add("cu118", "torch", "2.6.0+cu118", "11.8")
    project.write(
        "loose.yaml",
        """
        if: {name: pytorch, version: 2.5.1}
        then:
          - replace_depends: {old: "sympy?( *)", new: "sympy >=1.13.1"}
        """,
    )
    project.write(
        "matrix.yaml",
        """
        axes: {torch: [latest], sympy: [1.13.3], cuda: ["11.8"]}
        as-of: 2024-12-01
        patches: [loose.yaml]
        cases: [case.py]
        """,
    )
    row = project.run("--route", "env").one(outcome="pass")
    assert (row["packages"]["torch"], row["patches"]) == ("2.5.1+cu118", ["loose"])


def locked(open_cell, axes, **keys):
    source, cell = open_cell(axes, **keys)
    return source.solve(cell)


def test_a_build_with_no_hash_on_the_index_gets_one(pytorch, open_cell, tmp_path):
    pytorch.add("cu126", "torch", "2.6.0+cu126", "12.6", hashed=False)
    source, cell = open_cell({"torch": "2.6.0", "cuda": "12.6"})
    lock = source.solve(cell)
    _, entry, _ = list(pytorch.server.files.values())[-1]
    assert lock.by_name["torch"].hashes == (f"sha256:{entry['hashes']['sha256']}",)
    assert "2.6.0+cu126" in source.install(lock, tmp_path / "env")


def test_a_build_is_as_old_as_its_release_however_late_its_file_was_touched(pytorch, open_cell):
    pytorch.add("cu121", "torch", "2.6.0+cu121", "12.1", touched="2025-06-01")
    for day, version in (("2025-02-01", "2.6.0+cu121"), ("2025-01-01", "2.5.1+cu121")):
        lock = locked(open_cell, {"torch": "latest", "cuda": "12.1", "as-of": day})
        assert lock.versions["torch"] == version


def test_triton_comes_from_pytorchs_index_only_where_pypi_lacks_it(index, pytorch, open_cell):
    arm, intel = (f"py3-none-manylinux_2_17_{machine}" for machine in ("aarch64", "x86_64"))
    pytorch.add("cu128", "torch", "2.6.0+cu128", "12.8", ["triton==3.3.1"])
    index.add("triton", "3.3.1", tag=intel)
    for tag in (arm, intel):
        pytorch.add("cu128", "triton", "3.3.1", tag=tag)
    index.add("tool", "1.0.0")
    for platform, from_pytorch in (("linux-aarch64", True), ("linux-64", False)):
        source, cell = open_cell({"torch": "2.6.0", "cuda": "12.8", "platform": platform})
        lock = source.extend(cell, source.solve(cell), ["tool"])
        assert ("/cu128/" in lock.by_name["triton"].url) is from_pytorch


def test_an_old_cpu_wheel_that_every_label_lists_is_no_cuda_build(pytorch, open_cell):
    pytorch.add("cu121", "torch", "1.13.0", tag="py3-none-manylinux2014_aarch64", top=True)
    with pytest.raises(Refused, match=r"no build for CUDA 12\.1"):
        locked(open_cell, {"torch": "1.13.0", "cuda": "12.1", "platform": "linux-aarch64"})


@pytest.mark.parametrize("variable", ["UV_EXTRA_INDEX_URL", "UV_INDEX"])
def test_pytorchs_index_in_uvs_settings_serves_its_label_and_hides_nothing(
    pytorch, open_cell, monkeypatch, variable
):
    monkeypatch.setenv(variable, f"{pytorch.server.url}/cpu")
    monkeypatch.setenv("COMPATRIX_PYTORCH_INDEX", f"{pytorch.server.url}/nowhere")
    for torch, cuda, version in (
        ("2.6.0", "default", "2.6.0"),
        ("2.5.1", "default", "2.5.1"),
        ("2.5.1", "cpu", "2.5.1+cpu"),
    ):
        assert locked(open_cell, {"torch": torch, "cuda": cuda}).versions["torch"] == version


def test_without_a_gpu_a_cuda_build_still_runs_its_cpu_checks(project, pytorch):
    header = '# /// script\n# [tool.compatrix]\n# options = { device = ["cpu", "cuda"] }\n# ///\n'
    project.write("case.py", header + "import torch")
    axes = ("--axis", "torch=2.5.1", "--axis", "cuda=12.1")
    rows = project.run("case.py", *axes, env={"CUDA_VISIBLE_DEVICES": ""}).where(case="case")
    outcomes = {row["options"]["device"]: row["outcome"] for row in rows}
    assert outcomes == {"cpu": "pass", "cuda": "not-run"}


@pytest.fixture
def heavy(project, index, pytorch):
    """A torch 2.7.0 that the index says is as large as the real one."""
    index.add("nvidia-cublas-cu12", "12.6", size=1_200_000_000)
    add_torch(index, "2.7.0", "12.6", ["nvidia-cublas-cu12"], size=900_000_000)
    project.write("imports.py", "import torch")
    return ("run", "imports.py", "--axis", "torch=2.7.0")


def test_a_large_download_is_announced_once_with_the_lighter_build(project, pytorch, heavy):
    pytorch.add("cpu", "torch", "2.7.0+cpu")
    first = project.cli(*heavy, "--json")
    assert first.stderr.count("up to 2.1 GB, for an environment with torch 2.7.0") == 1
    assert first.stderr.count("--axis cuda=cpu") == 1
    assert "+cpu" not in first.stdout
    assert "note:" not in project.cli(*heavy, "--fresh").stderr


@pytest.mark.parametrize("why", ["no such build", "no answer", "a check wants a GPU"])
def test_the_cpu_build_is_not_advised_where_it_would_not_do(project, pytorch, heavy, why):
    if why != "no such build":
        pytorch.add("cpu", "torch", "2.7.0+cpu")
    if why == "no answer":
        pytorch.server.fault = lambda handler: handler.answer(503)
    if why == "a check wants a GPU":
        header = '# /// script\n# [tool.compatrix]\n# options = {device = ["cpu", "cuda"]}\n# ///'
        project.write("imports.py", f"{header}\nimport torch")
    said = project.cli(*heavy).stderr
    assert ("2.1 GB" in said, "cuda=cpu" in said) == (True, False)


def test_relax_reads_the_markers_of_the_cells_own_build(project, index, pytorch):
    index.add("sympy", "2.0.0")
    pytorch.add("cpu", "torch", "2.6.0+cpu", requires=["sympy<2", "triton; os_name == 'nt'"])
    axes = ["--axis", "torch=2.6.0", "--axis", "cuda=cpu", "--axis", "sympy=2.0.0"]
    project.write("case.py", "import torch")
    row = project.run("case.py", *axes, "--relax", "sympy,triton").one(case="case")
    assert row["packages"] == {"torch": "2.6.0+cpu", "sympy": "2.0.0"}


def test_a_need_by_url_is_not_met_by_the_cells_build(project, pytorch):
    name, data = wheel("torch", "2.5.1+cpu")
    (project.path / name).write_bytes(data)
    need = f"torch @ {(project.path / name).as_uri()}"
    project.write("case.py", f"# /// script\n# dependencies = [{need!r}]\n# ///\n")
    rows = project.run("case.py", "--with", "torch==2.5.1", "--axis", "cuda=cpu", status=None)
    assert rows.one(case="case")["outcome"] == "conflict"


def test_a_labelled_build_is_found_wherever_it_stands_on_its_axis(project, index, pytorch):
    axes = "{torch: [2.6.0, 2.5.1+cpu], cuda: cpu}"
    project.write("matrix.yaml", f"axes: {axes}\ncases: []\nindexes: [{index.url}]")
    assert project.run("--solve-only").one(torch="2.5.1+cpu")["packages"] == {"torch": "2.5.1+cpu"}
