"""What `link` says of made-up packages, and that the dynamic loader agrees."""

import ctypes
import os
import random
import shutil
import subprocess

import pytest
from libraries import elf, macho

from compatrix.binaries import inventory
from compatrix.binaries.loader import Package
from compatrix.binaries.verdict import Target, judge
from compatrix.model.cards import capability_of, runs
from compatrix.sources.pypi.tags import facts_of

TENSOR, GONE = "_ZN3c106Tensor3newEv", "_ZN3c106Tensor3oldEv"


@pytest.fixture
def link(tmp_path, monkeypatch):
    """Takes each package's files by its name."""
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", str(tmp_path / "cache"))

    def run(*, platform="linux-64", cards=(), on_machine=(), **packages):
        site, found = tmp_path / "lib/python/site", []
        shutil.rmtree(tmp_path / "lib", ignore_errors=True)
        site.mkdir(parents=True)
        for name, files in packages.items():
            for path, data in files.items():
                (site / path).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(data, str):
                    (site / path).symlink_to(data)
                else:
                    (site / path).write_bytes(data)
            listed = [(path, None, "") for path in files]
            found.append(Package(name, "1", inventory.take(site, listed, platform)))
        return judge(found, Target(platform, "3.11", cards, on_machine))

    return run


def cublas(major):
    return elf(f"libcublas.so.{major}", "cublasCreate")


@pytest.mark.parametrize("gone", [GONE, "_ZNKR3c106Tensor3oldEv", "_ZTVN3c103OldE"])
def test_a_missing_symbol_names_both_packages(link, gone):
    core = elf("libc10.so", TENSOR)
    result = link(core={"core/libc10.so": core}, ext={"ext/_C.so": elf("_C.so", "", gone, (core,))})
    assert (
        result.cause == f"ext 1 needs the symbol {gone}, which core 1 lacks, so _C.so cannot load"
    )
    assert (result.outcome, result.metrics) == ("fail", {"unmet/ext": 1})


def test_another_major_version_fails_unless_the_machine_has_the_right_one(link):
    packages = {
        "blas": {"nvidia/libcublas.so.13": cublas(13)},
        "ort": {"ort/libprovider.so": elf("libprovider.so", "", "cublasCreate", (cublas(12),))},
    }
    assert "ort 1 needs libcublas.so.12, but blas 1 has libcublas.so.13" in link(**packages).cause
    assert link(**packages, on_machine={"libcublas.so.12"}).passed
    alone = link(ort=packages["ort"])
    assert alone.passed
    assert (alone.needs["system"], alone.needs["driver"]) == (["libcublas.so.12"], "525")


def test_a_shipped_library_whose_version_has_a_letter_is_not_asked_of_the_machine(link):
    ssl = elf("libssl-0a1b2c3d.so.1.1.1k", "SSL_new")
    files = {
        "db.libs/libssl-0a1b2c3d.so.1.1.1k": ssl,
        "db/_C.so": elf("_C.so", "", "SSL_new", (ssl,)),
    }
    result = link(db=files)
    assert result.passed and not result.needs["system"]


def test_a_cuda_extension_fails_beside_a_build_for_the_cpu(link):
    core, cuda = elf("libtorch.so", TENSOR), elf("libtorch_cuda.so")
    result = link(
        torch={"torch/libtorch.so": core}, ext={"ext/_C.so": elf("_C.so", "", "", (core, cuda))}
    )
    assert result.cause.startswith("ext 1 needs libtorch_cuda.so, which torch 1 lacks")


def test_what_may_be_optional_is_a_remark(link):
    blas = {"nvidia/libcublas.so.13": cublas(13)}
    old, plain = elf("a.so", "", "", (cublas(12),)), elf("b.so")
    plug_in = elf("c.so", "", "", (cublas(12), elf("libnvinfer.so.10")))
    result = link(
        blas=blas,
        builds={"bnb/libbnb_cuda124.so": old, "bnb/libbnb_cpu.so": plain},
        host={"host/libhost.so": plain, "host/libprovider_tensorrt.so": plug_in},
        stale={"ao/_C.cpython-310-x86_64-linux-gnu.so": old, "ao/tests/libsample.so": old},
    )
    assert result.passed
    assert result.needs["system"] == []
    assert "another build, libbnb_cpu.so, links" in result.log
    assert "libprovider_tensorrt.so looks optional, and needs libnvinfer.so.10" in result.log
    assert not link(blas=blas, builds={"bnb/libbnb_cuda124.so": old}).passed


def test_a_private_copy_of_another_version_is_nobodys_supplier(link):
    result = link(
        vino={"vino/libtbb.so.2": elf("libtbb.so.2"), "vino/_v.so": elf("_v.so", "PyInit__v")},
        pool={"pool/pool.so": elf("pool.so", "PyInit_pool", "", (elf("libtbb.so.12"),))},
    )
    assert result.passed
    assert result.needs["system"] == ["libtbb.so.12"]


def test_links_in_a_conda_prefix_are_followed(link):
    built_on = elf("libblas.so.3", "cblas_old")
    user = elf("m.so", "PyInit_m", "cblas_old", (built_on,), rpath="$ORIGIN/../../..")
    result = link(
        openblas={"../../libopenblas.so": elf("libopenblas.so.0", "cblas_new")},
        libblas={"../../libblas.so.3": "libopenblas.so"},
        numpy={"numpy/m.so": user},
    )
    assert result.cause.startswith("numpy 1 needs the symbol cblas_old, which openblas 1 lacks")


def test_macos_holds_each_symbol_to_its_library(link):
    uses = {"@rpath/libc10.dylib": TENSOR, "/usr/lib/libc++.1.dylib": "_Znwm"}
    ext = {"ext/_C.so": macho("", uses, macos=13)}
    good = link(platform="osx-arm64", core={"core/libc10.dylib": macho(TENSOR)}, ext=ext)
    assert good.passed
    assert (good.needs["macos"], good.needs["glibc"], good.needs["system"]) == ("13.0", None, [])
    bad = link(platform="osx-arm64", core={"core/libc10.dylib": macho(GONE)}, ext=ext)
    assert bad.cause == f"ext 1 needs the symbol {TENSOR}, which core 1 lacks, so _C.so cannot load"


def test_a_library_of_the_machine_hides_only_its_own_symbols(link):
    core = elf("libcore.so", "other")
    for uses, passes in (("gone", False), ("deflate", True)):
        ext = elf("m.so", "PyInit_m", uses, (core, elf("libz.so.1")))
        assert link(core={"core/libcore.so": core}, ext={"ext/m.so": ext}).passed == passes


def test_a_module_is_not_excused_by_one_that_python_would_not_load_in_its_place(link):
    core = elf("libcore.so", "core_run")

    def passes(good, bad):
        files = {}
        for name, uses in ((good, "core_run"), (bad, "core_gone")):
            files[f"ext/{name}"] = elf(name, f"PyInit_{name.partition('.')[0]}", uses, (core,))
        return link(core={"core/libcore.so": core}, ext=files).passed

    assert not passes("_sha1.so", "_sha256.so")
    assert not passes("_m.abi3.so", "_m.cpython-311-x86_64-linux-gnu.so")
    assert passes("_m.cpython-311-x86_64-linux-gnu.so", "_m.abi3.so")
    assert passes("_m_cpu.so", "_m_cuda12.so")


def test_only_the_copy_that_the_search_path_leads_to_counts(link):
    copies = {"core/a/libd.so": elf("libd.so", "other"), "core/b/libd.so": elf("libd.so", "d")}
    for folder, passes in (("a", False), ("b", True)):
        ext = elf(
            "m.so", "PyInit_m", "d", (elf("libd.so", "d"),), rpath=f"$ORIGIN/../core/{folder}"
        )
        assert link(core=copies, ext={"ext/m.so": ext}).passed == passes


def test_a_symbol_must_have_the_version_that_is_asked_for(link):
    ext = {"ext/m.so": elf("m.so", "", "f", (elf("libv.so", "f g", version="V2"),))}
    elsewhere = elf("libv.so", "f g", version="V2 { global: g; }; V1")
    assert "the symbol f, which" in link(core={"core/libv.so": elsewhere}, ext=ext).cause


def test_a_path_that_is_needed_is_the_machines_to_supply(link):
    ext = elf("m.so", needs=(elf("/build/libp.so.1"),))
    result = link(core={"core/libp.so.1": elf("libp.so.1")}, ext={"ext/m.so": ext})
    assert result.needs["system"] == ["/build/libp.so.1"]


def test_sound_files_that_say_nothing_are_remarks(link, tmp_path):
    whole = elf("liba.so", "f")
    (tmp_path / "a.so").write_bytes(whole)
    subprocess.run(["objcopy", "--only-keep-debug", "a.so", "debug"], cwd=tmp_path, check=True)
    files = {
        "a/.debug/liba.so": (tmp_path / "debug").read_bytes(),
        "a/libstripped.so": whole[:40] + bytes(8) + whole[48:60] + bytes(4) + whole[64:],
        "a/libarm.so": whole[:18] + bytes([183]) + whole[19:],
    }
    result = link(a=files)
    assert result.passed
    assert result.log.count("is not judged") == 3


def test_the_oldest_wheel_of_a_release_gives_its_system():
    wheels = ["a-1-cp311-cp311-macosx_14_0_arm64.whl", "a-1-py3-none-any.whl"]
    assert facts_of(wheels) == {"systems": ["0", "14.0"]}
    both = "a-1-cp311-cp311-manylinux2014_x86_64.manylinux_2_28_x86_64.whl"
    assert facts_of([both]) == {"systems": ["2.17"]}


def test_a_programs_plug_in_may_take_symbols_from_the_program(link):
    client = elf("libpq.so.5", "pg_encoding")
    plug_in = elf("libreceiver.so", "", "pg_lsn_in", (client,))
    assert link(server={"pg/libpq.so.5": client, "pg/libreceiver.so": plug_in}).passed
    assert link(a={"../../libpq.so.5": client}, b={"../../libreceiver.so": plug_in}).passed


def test_a_wheels_own_framework_is_not_asked_of_the_machine(link):
    module = macho("", {"@rpath/QtCore.framework/Versions/A/QtCore": "qVersion"})
    assert link(platform="osx-arm64", qt={"qt/QtCore.so": module}).needs["system"] == []


def loads(*files):
    """The oracle: the real loader, in a process of its own."""
    child = os.fork()
    if not child:
        try:
            for file in files:
                ctypes.CDLL(str(file))
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_the_verdict_is_the_loaders_on_random_pairs(link, tmp_path):
    chance = random.Random(0)
    names = [TENSOR, GONE, "core_run", "plain"]

    def core():
        soname = chance.choice(["libcore.so.1"] * 4 + ["libcore.so.2"])
        defined = " ".join(sorted(chance.sample(names, 3)))
        version = chance.choice(["V1", "V1", "V2"]) if is_versioned else None
        return soname, defined, elf(soname, defined, version=version)

    verdicts = []
    for _ in range(40):
        is_versioned = chance.random() < 0.4
        (_, defined, built_on), (soname, _, installed) = core(), core()
        uses = " ".join([*sorted(chance.sample(defined.split(), 2)), "getpid"])
        ext = elf("_C.so", "PyInit__C", uses, (built_on,))
        result = link(core={f"core/{soname}": installed}, ext={"ext/_C.so": ext})
        site = tmp_path / "lib/python/site"
        assert result.passed == loads(site / "core" / soname, site / "ext/_C.so"), result.log
        verdicts.append(result.passed)
    assert 5 < sum(verdicts) < 35


@pytest.mark.parametrize("platform", ["linux-64", "osx-arm64"])
def test_a_truncated_file_is_an_error_and_a_garbled_one_no_crash(link, platform):
    whole = elf("liba.so", TENSOR, "getpid", kernels=("sm_80",))
    if platform == "osx-arm64":
        whole = macho(TENSOR, {"/usr/lib/libSystem.B.dylib": "getpid"})
    for size in [*range(0, 80, 3), *range(80, len(whole), len(whole) // 30), len(whole) - 1]:
        result = link(platform=platform, a={"a/liba.so": whole[:size]})
        assert result.outcome == "error", size
        assert result.cause.startswith("a/liba.so of a 1 is damaged: ")
    assert link(platform=platform, a={"a/liba.so": bytes(len(whole))}).outcome == "error"
    chance, outcomes = random.Random(0), set()
    for _ in range(150):
        data = bytearray(whole)
        start = chance.choice([0, len(data) - 2000]) if len(data) > 2000 else 0
        for _ in range(8):
            data[start + chance.randrange(min(2000, len(data)))] = chance.randrange(256)
        outcomes.add(link(platform=platform, a={"a/liba.so": bytes(data)}).outcome)
    assert "error" in outcomes


def test_a_linker_script_is_no_library(link):
    assert link(a={"a/libc.so": b"/* GNU ld script */\nGROUP ( libc.so.6 )\n"}).passed


def test_most_of_a_packages_kernels_decide_its_cards(link):
    kernels = ("sm_75 sm_80",) * 3 + ("sm_61 compute_61", "sm_90a", "sm_90a", "sm_90a", "sm_90a")
    packages = {
        "core": {"core/libcore.so": elf("libcore.so", kernels=kernels)},
        "fast": {"fast/libfast.so": elf("libfast.so", kernels=("sm_90a",))},
    }
    assert link(**packages, cards=["RTX 4090"]).needs["gpus"] == ["7.5", "8.0", "8.6", "8.9"]
    assert link(**packages, cards=["RTX 4090", "T4"]).passed
    cause = link(**packages, cards=["H100"]).cause
    assert cause == "core 1 has no code for H100 (sm_90), only for sm_75, sm_80"
    cpu = link(torch={"torch/libtorch_cpu.so": elf("libtorch_cpu.so")}, cards=["7.5"])
    assert cpu.cause == "torch 1 has no code for sm_75: it is a CPU build"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_targets_are_those_that_nvcc_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "k.cu").write_text("__global__ void k(int *a) { *a = 1; }")
    argv = ["nvcc", "-shared", "-Xcompiler=-fPIC", "--cudart=none", "k.cu", "-o", "libk.so"]
    argv += ["-gencode=arch=compute_80,code=[sm_86,compute_80]"]
    subprocess.run([*argv, "-gencode=arch=compute_90a,code=sm_90a"], cwd=tmp_path, check=True)
    (library,) = inventory.take(tmp_path, [("libk.so", None, "")], "linux-64").libraries
    assert "compute_80 sm_86 sm_90a" in library.header.kernels


@pytest.mark.parametrize(
    ("target", "cards"),
    [
        ("sm_80", "8.0 8.9"),
        ("sm_86", "8.9"),
        ("compute_90", "9.0 10.0 10.3 12.0"),
        ("compute_90a", "9.0"),
        ("sm_100a", "10.0"),
        ("compute_100f", "10.0 10.3"),
    ],
)
def test_which_card_runs_which_code(target, cards):
    every = ["7.5", "8.0", "8.9", "9.0", "10.0", "10.3", "12.0"]
    assert [card for card in every if runs(card, [target])] == cards.split()


def test_cards_are_known_as_people_and_nvidia_smi_write_them():
    written = {
        "6.1": ["sm_61", "6.1", "NVIDIA GeForce GTX 1080 Ti", "gtx1080ti", "Tesla P40"],
        "7.5": ["t4", "Quadro RTX 6000", "NVIDIA GeForce RTX 2070 SUPER"],
        "8.0": ["NVIDIA A100-SXM4-80GB", "A100 80GB PCIe"],
        "8.9": ["NVIDIA RTX 6000 Ada Generation", "NVIDIA GeForce RTX 4060 Laptop GPU"],
        "9.0": ["NVIDIA H100 80GB HBM3", "sm_90a"],
        "12.0": ["RTX 5090", "rtx5090", "sm_120", "12.0"],
    }
    for capability, names in written.items():
        assert {capability_of(name) for name in names} == {capability}
    for name in ("", "RTX 9090", "sm_99", "12.4", "NVIDIA"):
        with pytest.raises(ValueError, match="card"):
            capability_of(name)
