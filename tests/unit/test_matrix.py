"""matrix.yaml becomes the cells that its author meant, or an error that names the place."""

import itertools
import json
import math

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from support import ROOT

from compatrix.cli.asking import one_cell
from compatrix.config.axes import read_selector
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.matrix_file import KEYS
from compatrix.config.nodes import wrap
from compatrix.config.overrides import Overrides
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.expand import expand, pairwise
from compatrix.model.markers import holds

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
CLEAN = "axes:\n  platform: [linux-aarch64]\n  torch: [2.5.1]\n  ml-dtypes: [0.5.0]\ncases: []\n"


@pytest.fixture
def read(tmp_path):
    def read(text, profile=None, name="matrix.yaml", **given):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(file, profile, Overrides(**given))

    return read


def pins(matrix):
    return [cell.pins for cell in expand(matrix, None)]


def test_an_unquoted_2_10_is_not_2_1(read):
    matrix = read("axes: {python: 3.10, torch: [2.10, 2.1]}")
    assert pins(matrix) == [{"torch": "2.10"}, {"torch": "2.1"}]
    assert matrix.axes["python"].values == ("3.10",)


def test_a_cell_keeps_its_id_when_axes_are_reordered_or_values_join(read):
    (one,) = expand(read("axes: {platform: osx-64, python: 3.12, b: 1.0.0, a: 2.0.0}"), None)
    more = read("axes: {a: [3.0.0, 2.0.0], python: 3.12, b: [1.0.0, auto], platform: osx-64}")
    assert one.id == "pypi_osx-64_py3.12_cuda-default_a-2.0.0_b-1.0.0"
    assert one in expand(more, None)


def test_zip_exclude_and_include_shape_the_product(read):
    matrix = read("""
axes: {a: [1.0.0, 2.0.0], b: [3.0.0, 4.0.0], c: [1.26.4, 2.1.0], d: 7.0.0}
zip: [[a, b]]
exclude: [{a: "<2", c: ">=2"}]
include: [{a: 9.0.0}]
""")
    assert [tuple(cell[name] for name in "abcd") for cell in pins(matrix)] == [
        ("1.0.0", "3.0.0", "1.26.4", "7.0.0"),
        ("2.0.0", "4.0.0", "1.26.4", "7.0.0"),
        ("2.0.0", "4.0.0", "2.1.0", "7.0.0"),
        ("9.0.0", "auto", "auto", "7.0.0"),
    ]


def test_a_profile_replaces_keys_whole_and_axes_one_by_one(read):
    text = """
axes: {a: [1.0.0], b: [2.0.0], c: [3.0.0]}
env: {X: 1, Y: 2}
profiles: {other: {axes: {a: [5.0.0], c: []}, env: {Z: 3}}}
"""
    matrix = read(text, "other")
    assert pins(matrix) == [{"a": "5.0.0", "b": "2.0.0"}]
    assert matrix.env == {"Z": "3"}
    with pytest.raises(InputError, match="did you mean 'other'"):
        read(text, "othr")


@pytest.mark.parametrize(
    ("wanted", "value", "expected"),
    [
        ("2.5", "2.5.1", True),
        ("2.5", "2.50.0", False),
        ("2.5.1", "2.5.1+cu121", True),
        ("==2.5.*", "2.5.0", True),
        (">=2.5.1", "2.5", True),
        ("<=2.5", "2.5", True),
        ("<2.5", "2.5", False),
        (["2.4", "2.6"], "2.6.0", True),
        (">=1", "latest", False),
        ("latest", "latest", True),
    ],
)
def test_selectors(wanted, value, expected):
    assert read_selector(wrap({"torch": wanted}, "test")).matches({"torch": value}) is expected


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("2.5.1", "v2.5.1"),
        CLEAN.replace("2.5.1", "==2.5.1"),
        CLEAN.replace("2.5.1", "2.5.1+cu121"),
        CLEAN.replace("2.5.1", "\u201c2.5.1\u201d"),
        CLEAN.replace("[2.5.1]", "2.5.1"),
        CLEAN.replace("torch", "PyTorch"),
        CLEAN.replace("ml-dtypes", "ml_dtypes"),
        CLEAN.replace("linux-aarch64", "aarch64"),
        CLEAN.replace("linux-aarch64", "linux-arm64"),
        CLEAN.replace("  ", "\xa0\xa0"),
        "x-base: &base {torch: 2.5.1}\n" + CLEAN.replace("torch: [2.5.1]", "<<: *base"),
        "---\n" + CLEAN + "\t\n...\n",
    ],
    ids=repr,
)
def test_a_file_as_people_write_it_gives_the_clean_files_cells(read, text):
    typed = read(text, name="mes modèles/matrix.yaml")
    assert expand(typed, None) == expand(read(CLEAN), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("axes: {a: 1.0.0}\npatchs: []", r"yaml:2: patchs: unknown key.*did you mean 'patches'"),
        ("axes:\n\ta: 1.0.0", r"yaml:2: indented with a tab"),
        ("axes:\n  a: 1.0.0\n  a: 2.0.0", r"yaml:3: axes: duplicate key 'a'.*yaml:2"),
        ("axes: {torch: 1.0.0, PyTorch: 2.0.0}", "duplicate key"),
        ("axes:\n  a: >=1.0", r"yaml:2: .*put quotes"),
        ("axes:\n  a: [latset]", r"yaml:2: axes.a: .*did you mean 'latest'"),
        ("axes:\n  a: []", "at least one value"),
        ("axes: {platform: win-64}", "unknown platform"),
        ("axes: {platforms: linux-64}", "did you mean 'platform'"),
        ("axes: {python: 3.1}", "from 3.8 on"),
        ("axes: {a: 1.0.0, cases: x}", "belongs beside `axes:`"),
        ("axes: {a: [1.0.0], b: [1.0.0, 2.0.0]}\nzip: [[a, b]]", "a has 1, b has 2"),
        ("axes: {torch: 1.0.0}\nexclude: [{troch: 1.0.0}]", "did you mean 'torch'"),
        ("axes: {a: 1.0.0}\ncases: [gone.py]", r"yaml:2: cases: no such file or folder: gone.py"),
        ("axes: {a: 1.0.0}\ncases: ['builtin:mpl']", "did you mean 'mlp'"),
        ("axes: {a: 1.0.0}\nroutes: [inducter]", "did you mean 'inductor'"),
        ("axes: {a: 1.0.0}\nas-of: 01/02/2025", "not a date such as"),
        ("axes: {a: 1.0.0}\nknown: [{case: x, cause: '('}]", "not a regular expression"),
        ("axes: {a: 1.0.0}\nknown: [{link: x}]", "would cover every failure"),
        ("axes: {a: 1.0.0}\npackages: ['a b']", "not a requirement"),
        ("axes: {variant.blas_impl: mkl}", "needs `source: .conda-forge.`"),
        ("", "needs `axes:`"),
        ("axes: " + "[" * 40 + "]" * 40, "limit of 30 levels"),
        ("axes: " + "[" * 50000, "nest"),
        ("#" * (5 * 2**20), "limit of 4 MiB"),
        (
            "x-0: &0 [a, a]\n"
            + "".join(f"x-{n}: &{n} [*{n - 1}, *{n - 1}]\n" for n in range(1, 60)),
            "limit of 100,000 values",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_names_the_place_and_the_fix(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_too_many_cells_are_refused_before_they_are_made(read):
    matrix = read("axes:\n" + "".join(f"  p{n}: [1, 2, 3, 4, 5]\n" for n in range(30)))
    with pytest.raises(InputError, match="limit of 200,000"):
        expand(matrix, None)


def test_a_matrix_without_torch_has_no_check_that_needs_it(read):
    checks = checks_of(read("axes: {onnx: 1.17.0, onnxruntime: 1.20.1}"))
    assert {"ort_ir_too_new", "gemm_softmax"} <= {check.case.name for check in checks}
    assert not [need for check in checks for need in check.needs({}) if "torch" in need]


def test_an_import_that_nothing_installs_is_pointed_out(read, tmp_path):
    (tmp_path / "plot.py").write_text("import matplotlib, numpy, my_lib")
    (note,) = read("axes: {my-lib: 1.0.0}\ncases: plot.py").notes
    assert note.startswith("plot imports matplotlib;")


def test_the_schema_has_the_loaders_keys_and_accepts_our_matrix():
    schema = json.loads((ROOT / "src/compatrix/matrix.schema.json").read_text())
    assert set(schema["$defs"]["keys"]["properties"]) == set(KEYS)
    ours = yaml.safe_load((ROOT / "matrix.yaml").read_text())
    jsonschema.validate(json.loads(json.dumps(ours, default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"axes": {}, "patchs": []}, schema)


@pytest.mark.parametrize("file", ["matrix.yaml", "tables/matrix.yaml"])
def test_every_profile_of_our_matrices_loads(file):
    for profile in [None, *yaml.safe_load((ROOT / file).read_text()).get("profiles", ())]:
        matrix = load(ROOT / file, profile)
        assert expand(matrix, lambda *_: ["1.0.0"])
        assert checks_of(matrix)


versions = st.builds("{}.{}.0".format, st.integers(0, 3), st.integers(0, 11))
axes = st.dictionaries(
    st.sampled_from("abcde"), st.lists(versions, min_size=1, max_size=4, unique=True), min_size=1
)


@SEEDED
@given(axes)
def test_expansion_is_the_product_whatever_the_order(axes):
    def cells(given):
        return expand(load(None, given=Overrides(axes=given, cases=["builtin:mlp"])), None)

    backwards = {name: values[::-1] for name, values in reversed(axes.items())}
    assert len(set(cells(axes))) == math.prod(map(len, axes.values()))
    assert set(cells(axes)) == set(cells(backwards))


@SEEDED
@given(axes, st.randoms(use_true_random=False))
def test_a_pairwise_sample_covers_every_pair_that_is_left(axes, random):
    fixed = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    product = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cells = [Cell.of(fixed | values) for values in product if random.random() < 0.8]

    def pairs(cells):
        return {pair for cell in cells for pair in itertools.combinations(cell.axes.items(), 2)}

    assert pairs(pairwise(cells)) == pairs(cells)


def test_a_pairwise_sample_is_small(read):
    cells = expand(read("axes:\n" + "".join(f"  p{n}: [1, 2, 3, 4]\n" for n in range(5))), None)
    assert len(cells) == 1024
    assert len(pairwise(cells)) <= 28


def test_a_label_leaves_the_baseline_as_it_leaves_the_axis(tmp_path):
    file = tmp_path / "matrix.yaml"
    file.write_text(
        "axes: {torch: [2.5.1+cu121, 2.6.0]}\nbaseline: {torch: 2.5.1+cu121}\ncases: []"
    )
    matrix = load(file)
    assert matrix.baseline == {"torch": "2.5.1"} and "2.5.1" in matrix.axes["torch"].values


@pytest.mark.parametrize(
    ("axis", "wanted", "matched"),
    [
        ("2.5.1+cu121", "2.5.1+cu121", ["2.5.1"]),
        ("2.5.1+cu121", "'!=2.5.1+cu121'", ["2.6.0"]),
        ("2.5.1+cpu", "2.5.1+cu121", []),
        ("2.5.1+cu121, 2.5.1+cpu", "2.5.1+cu121", []),
    ],
)
def test_a_selector_still_names_the_value_whose_label_is_dropped(read, axis, wanted, matched):
    selector = f"{{torch: {wanted}}}"
    matrix = read(
        f"axes: {{torch: [{axis}, 2.6.0]}}\nexclude: [{selector}]\nknown: [{{when: {selector}}}]"
    )
    for one in (matrix.exclude[0], matrix.known[0].when):
        assert [value for value in ("2.5.1", "2.6.0") if one.matches({"torch": value})] == matched


def test_a_label_leaves_a_maker_beside_a_range(read):
    matrix = read("axes: {onnx: auto}\nmade-with: {torch: [2.5.1+cu121, '>=2.6']}")
    assert matrix.made_with["torch"].values[0] == "2.5.1"


def test_each_platform_gets_its_own_packages_from_a_file_of_conda_s(tmp_path):
    lines = ["- sel(linux): numpy=1.26.4", "- sel(osx): numpy=2.1.0", "- sympy=1.13.1"]
    (tmp_path / "environment.yml").write_text("\n".join(["dependencies:", *lines]))
    axes = "axes: {source: [pypi], platform: [linux-64, osx-arm64], python: ['3.11']}"
    (tmp_path / "matrix.yaml").write_text(f"{axes}\npackages: [environment.yml]\ncases: []")
    wanted = list(map(Requirement, load(tmp_path / "matrix.yaml").packages))
    for platform, numpy in (("linux-64", "1.26.4"), ("osx-arm64", "2.1.0")):
        own = [f"{r.name}{r.specifier}" for r in wanted if holds(r.marker, platform, "3.11")]
        assert own == [f"numpy=={numpy}", "sympy==1.13.1"]


def test_a_search_asks_to_narrow_cells_of_which_one_has_a_further_axis():
    fixed = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    with pytest.raises(InputError, match=r"--only sympy=1\.13"):
        one_cell([Cell.of(fixed), Cell.of({**fixed, "sympy": "1.13"})])
