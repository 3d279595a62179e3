"""What a recipe means for each cell. The builders are real, and the channel is a small one."""

import json
import secrets

import pytest
import yaml

from compatrix.config.load import load
from compatrix.envs.resolver import Resolver
from compatrix.recipes.building import build_key
from compatrix.runner.options import RunOptions
from compatrix.runner.run import Runner
from compatrix.sources.conda import recipes
from compatrix.sources.conda.forecast import forecast
from compatrix.sources.protocol import Refused
from compatrix.system import machine

pytestmark = pytest.mark.real

FOREIGN = "osx-arm64" if machine.subdir() == "linux-64" else "linux-64"
# conda-build takes seconds to start.
FORMS = ["recipe.yaml", pytest.param("meta.yaml", marks=pytest.mark.soak)]


@pytest.fixture
def forge(real_cache, monkeypatch, request):
    """The toolchain comes from conda-forge itself, before the small channel takes its place."""
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", real_cache)
    tools = recipes.toolchain()
    monkeypatch.setattr(recipes, "toolchain", lambda: tools)
    channel = request.getfixturevalue("forge")
    for version in ("1.0", "2.0"):
        channel.add("lib", version)
        exports = {"run_exports.json": json.dumps({"weak": [f"abi >={version}"]})}
        for platform in (machine.subdir(), FOREIGN):
            channel.add("abi", version, files={}, info=exports, subdir=platform)
    return channel


@pytest.fixture
def write(tmp_path):
    def write_recipe(form, requirements, script="true", test="", config=None, **build):
        """Jinja in it is spelt as for conda-build."""
        sections = {
            "package": {"name": "toast", "version": "1"},
            "build": {"script": f"{script} # {secrets.token_hex(4)}", **build},
            "requirements": requirements,
        }
        if test and form == "meta.yaml":
            sections["test"] = {"commands": [test]}
        elif test:
            sections["tests"] = [{"script": [test]}]
        text = yaml.safe_dump(sections, sort_keys=False, width=200)
        if form == "recipe.yaml":
            text = text.replace("{{", "${{").replace("max_pin", "upper_bound")
        (tmp_path / "recipe").mkdir(exist_ok=True)
        (tmp_path / "recipe" / form).write_text(text)
        if config:
            (tmp_path / "recipe/conda_build_config.yaml").write_text(config)

    return write_recipe


@pytest.fixture
def matrix(tmp_path):
    def read(**axes):
        keys = {"axes": {"source": "conda-forge", **axes}, "recipe": "recipe", "cases": []}
        (tmp_path / "matrix.yaml").write_text(yaml.safe_dump(keys))
        return load(tmp_path / "matrix.yaml")

    return read


def run(matrix, tmp_path):
    runner = Runner(matrix, RunOptions(tmp_path / "out"))
    return runner.run(runner.resolver.cells())


def variants(matrix, tmp_path):
    return [cell.variants for cell in Resolver(matrix, tmp_path / "out").cells()]


@pytest.mark.parametrize("form", FORMS)
def test_a_recipes_tests_run_on_each_cells_versions(forge, write, matrix, tmp_path, form):
    test = "python -c \"import lib; assert lib.__version__ == '1.0', 'too new'\""
    write(form, {"run": ["lib"]}, test=test, noarch="generic")
    old, new = run(matrix(lib=["1.0", "2.0"]), tmp_path)
    assert (old.outcome, new.outcome) == ("pass", "fail")
    assert new.cause == "toast: test: AssertionError: too new"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("run_requirements", [[], ["abi"]])
def test_an_axis_on_a_run_requirement_keeps_the_builds_pin(
    forge, write, one_cell, form, run_requirements
):
    write(form, {"host": ["abi"], "run": run_requirements}, config="abi:\n- '1.0'\n")
    used = []
    for version in ("1.0", "2.0"):
        source, cell = one_cell({"abi": version}, recipe="recipe")
        (plan,) = source.recipes.plans(machine.subdir(), source.wanted(cell))
        used.append(plan.used["abi"])
    assert used == ["1.0", "1.0"]


def test_an_axis_on_a_tool_of_the_build_alone_pins_that(forge, write, one_cell):
    write("recipe.yaml", {"host": ["lib"]}, config="lib:\n- '2.0'\n")
    source, cell = one_cell({"lib": "1.0"}, recipe="recipe")
    assert source.recipes.plans(machine.subdir(), source.wanted(cell))[0].used["lib"] == "1.0"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("section", ["build", "host", "run"])
def test_a_recipe_that_can_never_be_had_is_a_conflict_on_any_platform(
    forge, write, one_cell, form, section
):
    write(form, {section: ["abi >=9"]})
    source, cell = one_cell({"platform": FOREIGN}, recipe="recipe")
    with pytest.raises(Refused) as raised:
        source.solve(cell)
    assert (raised.value.outcome, raised.value.stage) == ("conflict", "build")
    expected = f"toast: {section} requirements: no build of abi >=9 was found for {FOREIGN}"
    assert raised.value.cause == expected


def test_a_foreign_cell_is_held_to_the_run_exports_of_its_build(forge, write, one_cell):
    write("recipe.yaml", {"host": ["abi"]})
    outcomes = []
    for version in ("1.0", "2.0"):
        source, cell = one_cell({"platform": FOREIGN, "abi": version}, recipe="recipe")
        with pytest.raises(Refused) as raised:
            source.solve(cell)
        outcomes.append(raised.value.outcome)
    assert outcomes == ["conflict", "not-run"]


@pytest.mark.parametrize("form", FORMS)
def test_the_forecast_is_what_the_builder_then_makes(forge, write, one_cell, form):
    forge.add("plain", "3.4.5", files={})
    pin = 'plain{{ pin_compatible("plain", max_pin="x.x") }}'
    write(form, {"host": ["abi", "plain"], "run": [pin]}, config="abi:\n- '1'\n")
    source, cell = one_cell({}, recipe="recipe")
    file = source.recipes.all[0].file
    file.write_text(file.read_text().replace("plain{{", "{{").replace("plain${{", "${{"))
    source, cell = one_cell({}, recipe="recipe")
    plans = source.recipes.plans(machine.subdir(), source.wanted(cell))
    (expected,) = forecast(source.channels, plans)
    (made,) = recipes.packages_of(source.build(cell)[0])
    assert (
        sorted(expected.depends) == sorted(made.depends) == ["abi >=1.0", "plain >=3.4.5,<3.5.0a0"]
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_value_of_the_config_is_built_and_a_silent_failure_names_its_command(
    forge, write, matrix, tmp_path, form
):
    config = "flavour:\n- good\n- bad\n- foreign  # [win]\nunread:\n- a\n- b\n"
    write(form, {}, "test {{ flavour }} = good", config=config, noarch="generic")
    good, bad = run(matrix(), tmp_path)
    assert (good.axes["variant.flavour"], good.outcome) == ("good", "pass")
    assert bad.cause.startswith("toast: compile: this command failed: test bad = good")


def test_zipped_values_stay_together_and_a_skipped_one_is_no_cell(forge, write, matrix, tmp_path):
    write("recipe.yaml", {}, "echo {{ a }} {{ b }}", skip="a == 'p'")
    (tmp_path / "recipe/variants.yaml").write_text(
        "a: [p, q, r, {if: win, then: s}]\nb: [x, y, z, {if: win, then: w}]\nzip_keys: [[a, b]]"
    )
    assert variants(matrix(), tmp_path) == [{"a": "q"}, {"a": "r"}]


def test_an_empty_value_is_a_cell_that_an_axis_can_name(forge, write, matrix, tmp_path):
    write("recipe.yaml", {}, "test x{{ suffix }} = x", config="suffix:\n- -novec\n- ''\n")
    assert variants(matrix(), tmp_path) == [{"suffix": "-novec"}, {"suffix": "EMPTY"}]
    assert run(matrix(**{"variant.suffix": "EMPTY"}), tmp_path)[0].outcome == "pass"


def test_an_output_is_built_on_its_sibling_whatever_the_pinning_says(forge, one_cell, tmp_path):
    outputs = [
        {"package": {"name": "abi"}},
        {"package": {"name": "toast"}, "requirements": {"host": ["abi"], "run": ["abi"]}},
    ]
    text = yaml.safe_dump({"recipe": {"name": "both", "version": "7"}, "outputs": outputs})
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/recipe.yaml").write_text(text)
    (tmp_path / "recipe/conda_build_config.yaml").write_text("abi:\n- '6'\n")
    source, cell = one_cell({"platform": FOREIGN}, recipe="recipe")
    with pytest.raises(Refused, match="its requirements solve"):
        source.solve(cell)


def forecast_and_built(source, cell):
    """The pins of `toast`, as foreseen and as the builder then writes them."""
    plans = source.recipes.plans(machine.subdir(), source.wanted(cell))
    pins = []
    for packages in (forecast(source.channels, plans), recipes.packages_of(source.build(cell)[0])):
        (toast,) = [one for one in packages if one.name == "toast"]
        pins.append((sorted(toast.depends), sorted(toast.constrains)))
    return pins


SIBLINGS = {
    "recipe.yaml": """
recipe: {name: both, version: "7"}
outputs:
  - package: {name: toast}
    requirements:
      host: ["${{ pin_subpackage('bread', exact=True) }}"]
  - package: {name: bread}
    requirements:
      run_exports: {weak: [lib <2], weak_constraints: [abi <2]}
""",
    "meta.yaml": """
package: {name: both, version: "7"}
outputs:
  - name: bread
    build:
      run_exports:
        - lib <2
  - name: toast
    requirements:
      host:
        - bread
""",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_run_exports_of_a_sibling_are_forecast_as_built(forge, one_cell, tmp_path, form):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe" / form).write_text(SIBLINGS[form])
    expected, made = forecast_and_built(*one_cell({}, recipe="recipe"))
    pins = {"recipe.yaml": (["lib <2"], ["abi <2"]), "meta.yaml": ([], [])}
    assert expected == made == pins[form]


@pytest.mark.parametrize("form", FORMS)
def test_pin_run_as_build_is_forecast_as_built(forge, write, one_cell, form):
    forge.add("plain", "3.4.5", files={})
    forge.add("other", "1.0", files={})
    config = "pin_run_as_build:\n  plain: {max_pin: x.x}\n  abi: x\n  other: x\n"
    write(form, {"host": ["plain", "abi"], "run": ["plain >=1", "other"]}, config=config)
    expected, made = forecast_and_built(*one_cell({}, recipe="recipe"))
    depends = {
        "meta.yaml": ["abi >=2,<3.0a0", "other", "plain >=3.4.5,<3.5.0a0"],
        "recipe.yaml": ["abi >=2.0", "other", "plain >=1"],
    }
    assert expected == made == (depends[form], [])


def test_an_axis_is_held_to_pin_run_as_build_with_no_build(forge, write, one_cell):
    config = "pin_run_as_build:\n  lib: {max_pin: x.x}\n"
    for version in ("1.0", "2.0"):
        forge.add("lib", version, files={}, subdir=FOREIGN)
    write("meta.yaml", {"host": ["lib 1.0"], "run": ["lib"]}, config=config)
    outcomes = []
    for version in ("1.0", "2.0"):
        source, cell = one_cell({"platform": FOREIGN, "lib": version}, recipe="recipe")
        with pytest.raises(Refused) as raised:
            source.solve(cell)
        outcomes.append(raised.value.outcome)
    assert outcomes == ["not-run", "conflict"]


@pytest.mark.parametrize(("below", "pythons"), [("3.11", ["3.11", "3.12"]), ("4", ["3.10"])])
def test_a_skipped_python_is_no_cell_unless_all_are(forge, write, matrix, tmp_path, below, pythons):
    write("recipe.yaml", {"host": ["python"]}, skip=f"match(python, '<{below}')")
    (tmp_path / "recipe/variants.yaml").write_text("python: ['3.10', '3.11', '3.12']")
    assert [cell.axes["python"] for cell in Resolver(matrix(), tmp_path).cells()] == pythons


def test_a_noarch_recipe_has_each_platforms_own_run_requirements(forge, write, one_cell):
    on = {"if": "osx" if FOREIGN.startswith("osx") else "linux", "then": "abi >=9", "else": "abi"}
    write("recipe.yaml", {"run": [on]}, noarch="generic")
    source, cell = one_cell({"platform": FOREIGN}, recipe="recipe")
    with pytest.raises(Refused, match="no build of abi >=9"):
        source.solve(cell)


def test_a_recipe_yaml_may_zip_python_otherwise_than_the_pinning(forge, write, matrix, tmp_path):
    config = "python: ['3.10', '3.11', '3.12']\nabi: ['1', '1', '2']\nzip_keys: [[python, abi]]"
    write("recipe.yaml", {"host": ["python", "abi"]})
    (tmp_path / "recipe/variants.yaml").write_text(config)
    resolver, used = Resolver(matrix(), tmp_path), []
    for cell in resolver.cells():
        source = resolver.source_of(cell)
        used.append(source.recipes.plans(machine.subdir(), source.wanted(cell))[0].used)
    assert [(one["python"], one["abi"]) for one in used] == [
        ("3.10", "1"),
        ("3.11", "1"),
        ("3.12", "2"),
    ]


@pytest.mark.parametrize(
    ("requirements", "cause"),
    [
        (
            {"run": ["lib", "top"], "run_constraints": ["abi <1", "lib <9"]},
            "the requirement top and the constraint abi <1 cannot be met together",
        ),
        ({"host": ["plain", "top", "abi <2"]}, "top and abi <2 cannot be installed together"),
        ({"run": ["python 2.7.*"]}, "has the requirement python 2.7.*, which cannot be met beside"),
    ],
)
def test_a_conflict_names_the_fewest_requirements_that_clash(
    forge, write, one_cell, requirements, cause
):
    for name, version, depends in (
        ("top", "1", ["abi >=2"]),
        ("plain", "1", []),
        ("lib", "3", []),
        ("python", "2.7.1", []),
    ):
        forge.add(name, version, depends, files={}, subdir=FOREIGN)
    write("recipe.yaml", requirements)
    source, cell = one_cell({"platform": FOREIGN}, recipe="recipe")
    with pytest.raises(Refused) as raised:
        source.solve(cell)
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("test", "outcome", "cause"),
    [
        (
            {"package_contents": {"files": ["share/missing"]}},
            "fail",
            "test: package content tests: No match for files glob: share/missing",
        ),
        (
            {"script": ["true"], "requirements": {"run": ["lib >=99"]}},
            "conflict",
            "test requirements: no build of lib >=99",
        ),
    ],
)
def test_a_test_that_the_builder_would_refuse_is_named(
    forge, write, matrix, tmp_path, test, outcome, cause
):
    write("recipe.yaml", {"run": ["lib"]}, noarch="generic")
    with (tmp_path / "recipe/recipe.yaml").open("a") as file:
        file.write(yaml.safe_dump({"tests": [test]}))
    (row,) = run(matrix(lib="1.0"), tmp_path)
    assert (row.outcome, cause in row.cause) == (outcome, True), row.cause


@pytest.mark.parametrize(("comment", "builds"), [("[py>=312]", 2), ("[unix] run.py", 1)])
def test_pythons_share_a_noarch_build_unless_a_selector_tells_them_apart(
    forge, one_cell, tmp_path, comment, builds
):
    (tmp_path / "recipe").mkdir()
    text = "package: {name: toast, version: '1'}\nbuild: {noarch: generic}\nrequirements:\n  run:\n"
    (tmp_path / "recipe/meta.yaml").write_text(f"{text}    - lib  # {comment}\n")
    keys = set()
    for python in ("3.11", "3.12"):
        source, cell = one_cell({"python": python}, recipe="recipe")
        (plan,) = source.recipes.plans(machine.subdir(), source.wanted(cell))
        keys.add(build_key(plan, [], []))
    assert len(keys) == builds


def test_the_configs_pythons_are_cells_unless_the_matrix_chooses(
    forge, write, matrix, tmp_path, caplog
):
    config = "python:\n- 3.11.* *_cpython\n- 3.12.* *_cpython\nis_python_min:\n- true\n- false\n"
    write("recipe.yaml", {"host": ["python"]}, config=config)
    cells = Resolver(matrix(), tmp_path).cells()
    assert [cell.axes["python"] for cell in cells] == ["3.11", "3.12"]
    assert len(Resolver(matrix(python="3.11"), tmp_path).cells()) == 1
    assert "also has python 3.12, which no cell builds" in caplog.text


@pytest.mark.parametrize(
    ("values", "difference"),
    [
        (["good", "raw"], None),
        (["bad"], "it has flavour good"),
        (["good", "bad"], "it lacks flavour bad"),
    ],
)
def test_a_stale_ci_support_is_named_and_the_config_wins(
    forge, write, matrix, tmp_path, caplog, values, difference
):
    config = yaml.safe_dump({"flavour": values})
    write("recipe.yaml", {}, "echo {{ flavour }}", config=config, skip="flavour == 'raw'")
    (tmp_path / ".ci_support").mkdir()
    rendered = {"flavour": ["good"], "target_platform": [machine.subdir()]}
    (tmp_path / ".ci_support/one.yaml").write_text(yaml.safe_dump(rendered))
    resolver, built = Resolver(matrix(), tmp_path), []
    for cell in resolver.cells():
        source = resolver.source_of(cell)
        built.append(source.recipes.plans(machine.subdir(), source.wanted(cell))[0].used["flavour"])
    assert built == [value for value in values if value != "raw"]
    assert difference in caplog.text if difference else "stale" not in caplog.text
