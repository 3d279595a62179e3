"""Installing conda locks: patches on both layers, activation, and wheels on top."""

import shutil

import pytest
from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.sources.conda.install import prefix_with
from compatrix.sources.protocol import Refused
from compatrix.system import processes
from compatrix.system.hashing import file_digest

LOOSEN = """
if: {name: pytorch, version: 2.5.1}
then: [replace_depends: {old: "sympy?( *)", new: "sympy >=1.13.1,!=1.13.2"}]
"""
TIGHTEN = """
if: {name: sympy}
then: [tighten_depends: {name: mpmath, upper_bound: "1.4"}]
"""


@pytest.fixture
def stack(forge, tmp_path):
    for version in ("1.3.0", "1.4.0"):
        forge.add("mpmath", version)
    for version in ("1.13.1", "1.13.2", "1.13.3"):
        forge.add("sympy", version, ["mpmath >=1.1"], requires=["mpmath>=1.1"])
    forge.add("pytorch", "2.5.1", ["sympy ==1.13.1"], requires=["sympy==1.13.1"])
    (tmp_path / "loosen.yaml").write_text(LOOSEN)
    (tmp_path / "tighten.yaml").write_text(TIGHTEN)
    return forge


def installed(source, lock, prefix):
    source.install(lock, prefix)
    return source.environment(lock, prefix)


def python(env, code):
    finished = processes.run([env.python, "-I", "-c", code])
    assert finished.code == 0, finished.output
    return finished.output.strip()


def pip_check(env):
    return processes.run([find_uv_bin(), "pip", "check", "--python", env.python]).code


def test_a_patch_reaches_the_solver_and_pip_check_and_spares_the_cache(stack, one_cell, tmp_path):
    source, cell = one_cell({"torch": "2.5.1", "sympy": "1.13.3"}, patches=["loosen.yaml"])
    lock = source.solve(cell)
    env = installed(source, lock, tmp_path / "patched")
    assert lock.patches == ("loosen",)
    assert python(env, "import sympy; print(sympy.__version__)") == "1.13.3"
    assert pip_check(env) == 0
    source, cell = one_cell({"torch": "2.5.1", "sympy": "1.13.1"}, patches=["loosen.yaml"])
    plain = source.solve(cell)
    env = installed(source, plain, tmp_path / "plain")
    assert plain.patches == ()
    assert plain.by_name["torch"].identity != lock.by_name["torch"].identity
    assert "sympy==1.13.1" in (env.site_packages / "torch-2.5.1.dist-info/METADATA").read_text()


def test_a_patch_keeps_its_own_limits_and_other_packages_pins(stack, one_cell):
    stack.add("onnxruntime", "1.20.0", ["sympy <1.13.3"])
    for axes, pin in (
        ({"sympy": "1.13.2"}, "!=1.13.2"),
        ({"sympy": "1.13.3", "onnxruntime": "auto"}, "<1.13.3"),
    ):
        source, cell = one_cell({"torch": "2.5.1", **axes}, patches=["loosen.yaml"])
        with pytest.raises(Refused, match=pin) as raised:
            source.solve(cell)
        assert raised.value.outcome == "conflict"


def test_a_patch_that_tightens_always_applies(stack, one_cell):
    source, cell = one_cell({"torch": "2.5.1"}, patches=["tighten.yaml"])
    lock = source.solve(cell)
    assert (lock.versions["mpmath"], lock.patches) == ("1.3.0", ("tighten",))
    assert lock.tightened == ("tighten",)
    source, cell = one_cell({"torch": "2.5.1", "sympy": "1.13.3"}, patches=["loosen.yaml"])
    lifted = source.solve(cell)
    assert (lifted.patches, lifted.tightened) == (("loosen",), ())
    assert lifted.joined(lock, []).tightened == ("tighten",)


def test_relax_lifts_every_pin_on_a_package(stack, one_cell, tmp_path):
    stack.add("onnxruntime", "1.20.0", constrains=["sympy <1.13.2"])
    axes = {"torch": "2.5.1", "sympy": "1.13.2", "onnxruntime": "auto"}
    source, cell = one_cell(axes, relax=["sympy"])
    lock = source.solve(cell)
    assert (lock.versions["sympy"], lock.relaxed) == ("1.13.2", ("sympy",))
    assert pip_check(installed(source, lock, tmp_path / "env")) == 0


def test_an_environment_is_activated_and_its_link_scripts_have_run(forge, one_cell, tmp_path):
    files = {
        "etc/conda/activate.d/kit.sh": "export KIT=$CONDA_PREFIX/kit PATH=$CONDA_PREFIX/x:$PATH",
        "bin/.kit-post-link.sh": 'echo "$PKG_VERSION" > "$PREFIX/linked"',
    }
    forge.add("kit", "7", files=files)
    source, cell = one_cell({"kit": "auto"})
    prefix = tmp_path / "an env"
    assert installed(source, source.solve(cell), prefix).variables == {
        "CONDA_PREFIX": str(prefix),
        "KIT": f"{prefix}/kit",
        "PATH": f"{prefix}/x:{prefix}/bin",
    }
    assert (prefix / "linked").read_text() == "7\n"


def test_a_failing_link_script_fails_the_install(forge, one_cell, tmp_path):
    forge.add("kit", "7", files={"bin/.kit-post-link.sh": "echo no licence; exit 1"})
    source, cell = one_cell({"kit": "auto"})
    with pytest.raises(Refused, match="no licence") as raised:
        source.install(source.solve(cell), tmp_path / "env")
    assert (raised.value.outcome, raised.value.stage) == ("fail", "install")


@pytest.mark.parametrize("damage", ["gone", "swapped"])
def test_a_bad_download_is_the_machines_fault(forge, one_cell, tmp_path, damage):
    file, other = forge.add("onnx", "1.20.0"), forge.add("onnx", "1.0.0")
    source, cell = one_cell({"onnx": "1.20.0"})
    lock = source.solve(cell)
    file.unlink() if damage == "gone" else shutil.copy(other, file)
    with pytest.raises(MachineError):
        source.install(lock, tmp_path / "env")


@pytest.mark.parametrize("files", [".json", ".tar.bz2"])
@pytest.mark.parametrize("fault", [429, 503, "cut short"])
def test_a_faulty_channel_is_the_machines_fault(
    forge, one_cell, index, tmp_path, monkeypatch, fault, files
):
    def serve(request):
        file = tmp_path / f"mirror{request.path}"
        if not file.is_file():
            return request.answer(404)
        if not (broken and request.path.endswith(files)):
            return request.answer(200, file.read_bytes())
        return (
            request.answer(200, b"{", length=900) if fault == "cut short" else request.answer(fault)
        )

    def install():
        source, cell = one_cell({"onnx": "1.20.0"})
        return installed(source, source.solve(cell), tmp_path / f"env-{broken}")

    forge.add("onnx", "1.20.0")
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", index.url.removesuffix("/simple"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    index.fault, broken = serve, True
    with pytest.raises(MachineError):
        install()
    broken = False
    assert (install().site_packages / "onnx.py").exists()


def test_contents_describe_the_files_as_installed(stack, one_cell, tmp_path):
    source, cell = one_cell({"torch": "2.5.1", "sympy": "1.13.3"}, patches=["loosen.yaml"])
    lock = source.solve(cell)
    env = installed(source, lock, tmp_path / "env")
    contents = source.contents(lock, env)
    assert "torch.py" in [file.path for file in contents["torch"] if file.sha256]
    for file in (file for files in contents.values() for file in files):
        assert (env.site_packages / file.path).exists()
        assert file.sha256 in ("", file_digest(env.site_packages / file.path))


def test_refetch_replaces_a_damaged_cache(stack, one_cell, tmp_path):
    source, cell = one_cell({"mpmath": "1.3.0"})
    lock = source.solve(cell)
    (installed(source, lock, tmp_path / "one").site_packages / "mpmath.py").write_text("1/0")
    source.install(lock, tmp_path / "two", refetch=["mpmath"])
    python(source.environment(lock, tmp_path / "two"), "import mpmath")


def test_a_case_gets_its_needs_from_the_channel_and_moves_nothing(stack, one_cell):
    stack.add("einops", "0.7.0", ["mpmath"])
    stack.add("einops", "0.8.0", ["mpmath >=1.4"])
    source, cell = one_cell({"torch": "2.5.1", "mpmath": "1.3.0"})
    lock = source.solve(cell)
    more = source.extend(cell, lock, ["torch", "einops", "pywin32; sys_platform == 'win32'"])
    assert more.versions == {**lock.versions, "einops": "0.7.0"}
    with pytest.raises(Refused, match=r"mpmath==1\.3\.0") as raised:
        source.extend(cell, lock, ["mpmath>=1.4"])
    assert raised.value.outcome == "conflict"


def test_what_the_channel_lacks_comes_from_pypi_and_replaces_nothing(
    stack, wheel, one_cell, tmp_path
):
    wheel("mpmath", "1.4.0")
    wheel("timm", "1.0", "torch", "mpmath")
    wheel("timm", "2.0", "torch", "mpmath>=1.4")
    source, cell = one_cell({"torch": "2.5.1", "mpmath": "1.3.0"}, indexes=["wheels"])
    lock = source.extend(cell, source.solve(cell), ["timm"])
    assert [(a.name, a.version) for a in lock.artifacts if a.origin == "pypi"] == [("timm", "1.0")]
    env = installed(source, lock, tmp_path / "env")
    assert python(env, "import timm, mpmath; print(mpmath.__version__)") == "1.3.0"
    assert pip_check(env) == 0
    assert source.contents(lock, env).keys() == lock.by_name.keys()


def test_a_wheel_compiled_for_pypis_torch_never_lands_on_condas(stack, wheel, one_cell):
    wheel("torchvision", "0.20.1", "torch")
    wheel("timm", "1.0", "torchvision")
    source, cell = one_cell({"torch": "2.5.1"}, indexes=["wheels"])
    with pytest.raises(Refused, match="torchvision") as raised:
        source.extend(cell, source.solve(cell), ["timm"])
    assert raised.value.outcome == "unavailable"
    stack.add("torchvision", "0.20.0", ["pytorch 2.5.*"])
    source, cell = one_cell({"torch": "2.5.1"}, indexes=["wheels"], packages=["timm"])
    origins = {a.name: a.origin for a in source.solve(cell).artifacts}
    assert (origins["timm"], origins["torchvision"]) == ("pypi", "conda")


@pytest.mark.parametrize(
    "lines",
    [
        ["pillow; extra == 'reference'"],
        ["pillow; extra == 'all' or extra == 'reference'"],
        ["onnx[images]; extra == 'reference'", "pillow; extra == 'images'"],
        [
            "onnx[all]; extra == 'reference'",
            "onnx[reference]; extra == 'all'",
            "pillow; 'all' == extra",
        ],
    ],
)
def test_an_extra_brings_what_the_wheel_says(stack, wheel, one_cell, lines):
    stack.add("onnx", "1.20.0")
    stack.add("pillow", "11.0")
    wheel("onnx", "1.20.0", *lines, "pytest; extra == 'test'")
    source, cell = one_cell({"onnx": "1.20.0"}, indexes=["wheels"])
    lock = source.solve(cell)
    assert source.extend(cell, lock, ["onnx[reference]"]).versions == {
        **lock.versions,
        "pillow": "11.0",
    }


def test_a_wheel_gets_the_extra_that_it_needs_of_a_conda_package(stack, wheel, one_cell):
    stack.add("fsspec", "1.0")
    wheel("fsspec", "1.0", "absent", "aiohttp; extra == 'http'", "absent; extra == 's3'")
    wheel("aiohttp", "3.0")
    wheel("datasets", "2.0", "fsspec[http]")
    source, cell = one_cell({"fsspec": "1.0"}, indexes=["wheels"])
    lock = source.extend(cell, source.solve(cell), ["datasets"])
    assert [one.name for one in lock.of_origin("pypi")] == ["aiohttp", "datasets"]


def test_a_channel_never_stands_in_for_a_url(stack, wheel, one_cell, tmp_path):
    stack.add("ours", "1.0")
    stack.add("user", "1.0", ["ours"])
    wheel("ours", "1.0")
    url = (tmp_path / "wheels/ours-1.0-py3-none-any.whl").as_uri()
    source, cell = one_cell({"user": "1.0"})
    with pytest.raises(Refused, match=r"ours @ file:.* is needed; the cell has ours==1\.0"):
        source.extend(cell, source.solve(cell), [f"ours @ {url}"])


def test_a_channel_never_stands_in_for_a_locked_url(stack, wheel, one_cell, tmp_path):
    stack.add("ours", "9.0")
    wheel("ours", "1.0")
    (tmp_path / "pylock.toml").write_text(
        'lock-version = "1.0"\ncreated-by = "uv"\n[[packages]]\nname = "ours"\nversion = "1.0"\n'
        'archive = {path = "wheels/ours-1.0-py3-none-any.whl"}'
    )
    source, cell = one_cell({}, packages=["pylock.toml"])
    assert source.solve(cell).versions["ours"] == "1.0"


def test_a_tool_prefix_is_made_once_for_each_platform(forge):
    for platform in ("linux-aarch64", "osx-64"):
        forge.add("qemu", "10", subdir=platform, files={"bin/qemu": platform})
    prefixes = {
        platform: prefix_with(["qemu"], platform) for platform in ("linux-aarch64", "osx-64")
    }
    with pytest.raises(MachineError, match="qemu >=11"):
        prefix_with(["qemu >=11"], "osx-64")
    shutil.rmtree(forge.folder)
    for platform, prefix in prefixes.items():
        assert prefix_with(["qemu"], platform) == prefix
        assert (prefix / "bin/qemu").read_text() == platform


@pytest.mark.real
def test_a_cell_installs_from_conda_forge(one_cell, tmp_path, real_cache, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", real_cache)
    source, cell = one_cell({"python": "3.11", "sympy": "1.13.3"})
    env = installed(source, source.solve(cell), tmp_path / "env")
    code = "import sys, sympy; print(sys.prefix, sympy.__version__, sympy.sqrt(8))"
    assert python(env, code) == f"{env.prefix} 1.13.3 2*sqrt(2)"
    assert pip_check(env) == 0
