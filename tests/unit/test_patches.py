"""A patch changes what one package declares, for the solver and for pip check."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from compatrix.config.patches import read_patch
from compatrix.config.yamlfile import parse_documents
from compatrix.errors import InputError
from compatrix.model.patch import Record
from compatrix.sources.patching import Dependency, Edit, edit


def patch(text):
    return read_patch(parse_documents(text, "p.yaml")[0], "p")


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [
        ("replace_depends: {old: 'b?( *)', new: 'b >=2'}", "b", "b>=2"),
        ("replace_depends: {old: 'b *', new: 'b >=2'}", "b", None),
        ("replace_depends: {old: 'b==1.0', new: 'b 2.*'}", "b==1.0", "b==2.*"),
        ("replace_depends: {old: 'b *', new: '${old},<3'}", "b>=1", "b<3,>=1"),
        (
            "replace_depends: {old: 'b *', new: 'b'}",
            'b[x]==1; os_name == "posix"',
            'b[x]; os_name == "posix"',
        ),
        ("rename_depends: {old: b, new: c}", "b>=1", "c>=1"),
        ("relax_exact: {name: b, max_pin: x.x}", "b==1.13.1", "b<1.14,>=1.13.1"),
        ("relax_exact: {name: b}", "b>=1", None),
        ("tighten_depends: {name: b, max_pin: x}", "b>=1.4", "b<2,>=1.4"),
        ("tighten_depends: {name: b, upper_bound: '3'}", "b<2", None),
        ("tighten_depends: {name: b, upper_bound: '3'}", "b<=3", "b<3"),
        ("loosen_depends: {name: b, upper_bound: '3'}", "b>=1,<2", "b<3,>=1"),
        ("relax_exact_depends: {name: b}", "b==1.13.1", None),
        ("add_depends: ['python >=3.9', '__glibc >=2.17']", "b", None),
        ("add_constrains: 'c >=2'", "b", None),
        ("reset_depends: ['c']", "b", "c"),
        ("remove_depends: 'b *'", "b>=1", ""),
        ("add_depends: 'pytorch ==${version}'", "b", "b torch==2.5.1"),
    ],
)
def test_actions(action, before, after):
    patches = [patch(f"if: {{name: pytorch}}\nthen:\n  - {action}")]
    record = Record("torch", "2.5.1+cu121", "linux-64")
    change = edit(patches, record, [Dependency.from_pep508(before)])
    assert (change and " ".join(d.as_pep508() for d in change.after)) == after


CONDA = Record(
    "lib_a",
    "2.5",
    "linux-64",
    timestamp=1000,
    build="py_1",
    build_number=1,
    constrains=("c >=1",),
    track_features=("debug",),
    file="lib_a-2.5-py_1.conda",
    details={"license": "MIT"},
    is_wheel=False,
)


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [
        ("relax_exact_depends: {name: b, max_pin: x.x}", "b 1.2.3 h0_1", "b >=1.2.3,<1.3.0a0"),
        ("relax_exact_depends: {name: b}", "b 1.2.3 h0_1", "b >=1.2.3"),
        ("relax_exact_depends: {name: b}", "b 1.2.3", None),
        ("relax_exact_depends: {name: 'b*'}", "b 1.2.3 h0_1", None),
        ("relax_exact: {name: b}", "b 1.2.3", "b >=1.2.3"),
        ("tighten_depends: {name: b, upper_bound: '2'}", "b", "b <2.0a0"),
        ("tighten_depends: {name: b, max_pin: x}", "b >=1.4,!=1.5 x*", "b >=1.4,!=1.5,<2.0a0 x*"),
        ("tighten_depends: {name: b, max_pin: x.x}", "b >=1.4.2,<2.0a0", "b >=1.4.2,<1.5.0a0"),
        ("tighten_depends: {name: b, upper_bound: '2'}", "b <=2", "b <2.0a0"),
        ("tighten_depends: {name: b, upper_bound: '2'}", "b >=1,<3", None),
        ("tighten_depends: {name: b, upper_bound: '2'}", "b >=2.1", None),
        ("loosen_depends: {name: b, max_pin: x}", "b >=1.4,<1.5.0a0", "b >=1.4,<2.0.0a0"),
        ("loosen_depends: {name: b, upper_bound: None}", "b >=1.4,<1.5.0a0", "b >=1.4"),
        ("loosen_depends: {name: b, upper_bound: '3'}", "b >=1,<2", None),
        ("replace_depends: {old: 'b*', new: '$name $version $build'}", "b", "lib_a 2.5 py_1"),
        ("replace_depends: {old: b, new: 'b <${next_version}|>3'}", "b", "b <2.6|>3"),
        ("replace_depends: {old: 'x-y', new: z}", "x_y", None),
    ],
)
def test_actions_on_a_conda_package_are_conda_forges(action, before, after):
    change = edit(
        [patch(f"if: {{version: '2.5'}}\nthen:\n  - {action}")], CONDA, [Dependency(before)]
    )
    assert (change and change.after[0].text) == after


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("version: 2.5.0", True),
        ("version_in: [2.5.0]", False),
        ("version_eq: 2.5.0, version_ne: '2.6'", True),
        ("build_number_in: [0, 1], timestamp: 1000", True),
        ("not_build_number_eq: 1", False),
        ("artifact_in: 'lib_a-2.5-*.conda'", True),
        ("has_constrains: 'c?( *)', has_track_features: debug", True),
        ("not_has_constrains: 'c*'", False),
        ("license: 'M*', subdir_eq: linux-64", True),
        ("name: lib-a", False),
    ],
)
def test_conditions_on_a_conda_package_are_conda_forges(condition, holds):
    assert patch(f"if: {{{condition}}}\nthen: {{add_depends: b}}").matches(CONDA) is holds


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("version: 2.5.1", True),
        ("version: 2.5.*", True),
        ("version: '2.5'", False),
        ("version_lt: '2.10'", True),
        ("not_version_in: [2.5.0, 2.5.1]", False),
        ("subdir_in: [osx-64]", False),
        ("timestamp_lt: 1000", False),
        ("has_depends: 'sympy *'", True),
    ],
)
def test_conditions(condition, holds):
    record = Record("torch", "2.5.1+cu121", "linux-64", ("sympy ==1.13.1",), timestamp=1000)
    assert (
        patch(f"if: {{name: torch, {condition}}}\nthen: {{add_depends: b}}").matches(record)
        is holds
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if: {name: a}", "needs `then:`"),
        ("if: {name: a}\nthen: [tighten_depends: {name: b, upper_bound: 1.20}]", 'write "1.20"'),
        ("if: {version_in: [1.2.0, 1.3]}\nthen: [add_depends: b]", 'p.yaml:1: .*write "1.3"'),
        ("if: {name: [a, b]}\nthen: [add_depends: b]", "for a list use name_in"),
        ("if: {name: a}\nthen: {tighten_depends: {name: b}}", "needs `max_pin:`"),
        ("if: {name: a, verison: 1}\nthen: {add_depends: b}", "p.yaml:1: .*did you mean 'version'"),
        ("if: {name: a, version: '>=1'}\nthen: {add_depends: b}", "use version_ge"),
        ("if: {name: a}\nthen: {replace_depend: b}", "p.yaml:2: .*did you mean 'replace_depends'"),
        ("if: {name: a}\nthen: {replace_depends: {old: b}}", "needs `new:`"),
        ("if: {name: a}\nthen: {add_depends: 'b >>1'}", "not a dependency"),
    ],
)
def test_a_broken_patch_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        patch(text)


clause = st.builds(
    "{}1.{}".format, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), st.integers(0, 4)
)
specifier = st.lists(clause, max_size=3).map(",".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(specifier, specifier)
def test_a_patch_tightens_exactly_when_it_forbids_a_version_that_was_allowed(old, new):
    change = Edit((Dependency(f"b {old}"),), (Dependency(f"b {new}"),), ("p",))
    grid = ["0.5", *(f"1.{minor}.{micro}" for minor in range(6) for micro in (0, 5))]
    lost = any(v in SpecifierSet(old) and v not in SpecifierSet(new) for v in grid)
    assert change.tightens is lost


def test_a_dependency_keeps_its_url():
    text = 'lib[fast] @ https://example.org/lib.zip ; os_name == "posix"'
    assert Dependency.from_pep508(text).as_pep508() == text
