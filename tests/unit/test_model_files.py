"""Model files as cases, and what lies beside them."""

import gzip
import lzma
import pickle
import zipfile
import zlib

import numpy as np
import pytest
import yaml
from packaging.version import InvalidVersion

from compatrix.config.cases import read_cases
from compatrix.config.nodes import wrap
from compatrix.errors import InputError

ORT = b"\x14\0\0\0ORTM"


def cases(folder, *names):
    return read_cases([wrap(name, "argument") for name in names], folder)


def archive(path, entry):
    with zipfile.ZipFile(path, "w") as stream:
        stream.writestr(entry, "")


def test_each_format_needs_only_its_own_runtime(tmp_path):
    (tmp_path / "a.ort").write_bytes(ORT)
    archive(tmp_path / "b.pt2", "version")
    archive(tmp_path / "c.pt", "c/constants.pkl")
    found = cases(tmp_path, "a.ort", "b.pt2", "c.pt")
    assert [(case.kind, case.needs_torch) for case in found] == [
        ("file", False),
        ("file", True),
        ("file", True),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ort", b"\x08\x09 an ONNX file", "not in ONNX Runtime's .ort format"),
        ("a.onnx", b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("a.pkl", b"name,age", "not a pickle"),
        ("a.joblib", b"x\x9c\x4b\x4c", "cut short"),
        ("a.pt2", b"PK\x03\x04 cut", "cut short"),
        ("a.pt", None, "Weights alone cannot be run"),
        ("a.pt", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_no_release_could_load_is_refused(tmp_path, name, content, message):
    archive(tmp_path / name, "a/data.pkl")
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        cases(tmp_path, name)


def test_in_a_folder_data_and_what_another_case_made_are_not_cases(tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"graph")
    (tmp_path / "net.ort").write_bytes(ORT)
    (tmp_path / "other.ort").write_bytes(ORT)
    archive(tmp_path / "weights.pt", "weights/data.pkl")
    archive(tmp_path / "traced.pt", "traced/constants.pkl")
    (tmp_path / "traced.inputs.npz").write_bytes(b"")
    assert [case.path.name for case in cases(tmp_path, ".")] == [
        "net.onnx",
        "other.ort",
        "traced.pt",
    ]


@pytest.mark.parametrize(
    "text", ["rtol = 0.5\n", "\ufeffrtol = 0.5\r\n", "[tool.compatrix]\nrtol = 0.5"]
)
@pytest.mark.parametrize("name", ["net.onnx", "net.ort"])
def test_settings_beside_a_model_count_and_change_its_hash(tmp_path, name, text):
    (tmp_path / name).write_bytes(ORT)
    (before,) = cases(tmp_path, name)
    (tmp_path / "net.toml").write_text(text, encoding="utf-8", newline="")
    (after,) = cases(tmp_path, name)
    assert (before.header.rtol, after.header.rtol) == (None, 0.5)
    assert before.hash != after.hash


def test_a_slip_in_the_settings_names_its_line(tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"graph")
    (tmp_path / "net.toml").write_text("atol = 1\nrtoll = 2\n")
    with pytest.raises(InputError, match=r"net\.toml:2: .*did you mean 'rtol'"):
        cases(tmp_path, "net.onnx")


def test_a_link_to_a_nameless_blob_keeps_its_name_and_its_neighbours(tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "blobs/3f9a").write_bytes(b"graph")
    (tmp_path / "net.onnx").symlink_to("blobs/3f9a")
    (tmp_path / "net.inputs.npz").write_bytes(b"")
    (case,) = cases(tmp_path, "net.onnx")
    assert (case.name, [file.name for file in case.files]) == ("net", ["net.inputs.npz"])
    (tmp_path / "blobs/3f9a").write_bytes(b"another graph")
    assert cases(tmp_path, "net.onnx")[0].hash != case.hash


def test_a_link_to_a_named_model_leads_to_its_external_data(tmp_path):
    (tmp_path / "v3").mkdir()
    (tmp_path / "v3/net.onnx").write_bytes(b"graph")
    (tmp_path / "v3/net.onnx.data").write_bytes(b"weights")
    (tmp_path / "latest.onnx").symlink_to("v3/net.onnx")
    assert [file.name for file in cases(tmp_path, "latest.onnx")[0].files] == ["net.onnx.data"]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("pack", [bytes, zlib.compress, gzip.compress, lzma.compress])
def test_a_pickle_needs_the_packages_of_its_classes_and_not_of_its_text(tmp_path, protocol, pack):
    held = [
        "torch",
        "torch.nn",
        np.zeros(10**5),
        InvalidVersion("1"),
        yaml.Mark("", 0, 0, 0, None, 0),
    ]
    (tmp_path / "a.pkl").write_bytes(pack(pickle.dumps(held, protocol)))
    (case,) = cases(tmp_path, "a.pkl")
    assert set(case.needs) - {"joblib"} == {"numpy", "packaging", "pyyaml"}
    assert ("joblib" in case.needs) == (pack is not bytes)
