"""Asks conda-build about a recipe. It runs on the toolchain's Python, without compatrix.

python inside.py parse PLATFORM ANSWER FILE...
python inside.py combine PLATFORM ANSWER FILE...
python inside.py render PLATFORM ANSWER RECIPE VARIANT NOTHING SOURCES
"""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

import yaml
from conda_build import (  # type: ignore[import-not-found]
    api,
    jinja_context,
    metadata,
    utils,
    variants,
)
from conda_build import render as rendering
from rattler_build_conda_compat import conditional_list  # type: ignore[import-not-found]

_PIN_COMPATIBLE = jinja_context.pin_compatible
#: The arguments of each `pin_compatible`, which renders as a bare name where nothing is solved.
_pins: dict[str, dict[str, Any]] = {}


def parse(target: Any, *files: str) -> object:
    """What these variant configs say, with their selectors applied. A later file wins."""
    config = {}
    for file in files:
        config.update(_read(target, file))
    return config


def combine(target: Any, *files: str) -> object:
    """The variant config that these files add up to, by conda-build's rules for zipped keys."""
    return variants.combine_specs({file: _read(target, file) for file in files}, log_output=False)


def _read(target: Any, file: str) -> dict[str, Any]:
    if Path(file).name != "variants.yaml":
        return dict(variants.parse_config_file(file, target))
    selectors = metadata.get_selectors(target)

    def holds(condition: str) -> bool:
        return bool(metadata.eval_selector(condition, selectors, False))

    config = {}
    for key, values in (yaml.load(Path(file).read_bytes(), yaml.BaseLoader) or {}).items():
        values = list(conditional_list.visit_conditional_list(values, holds))
        if values:
            config[key] = values
    return config


def render(target: Any, recipe: str, variant: str, nothing: str, sources: str) -> object:
    target.variant_config_files, target.exclusive_config_files = [variant], [nothing]
    target.cache_dir = sources
    jinja_context.pin_compatible = _noting_pin
    tops = rendering.render_recipe(recipe, config=target, bypass_env_check=True)
    outputs = rendering.render_metadata_tuples(tops, target, finalize=False, bypass_env_check=True)
    described = []
    for output, _, _ in outputs:
        if not output.skip():
            described.append(_described(output))
    if described and tops[0][0].name() not in [output["name"] for output in described]:
        # The build that the outputs are cut from has requirements of its own.
        described.insert(0, {**_described(tops[0][0]), "is_staging": True})
    return described


def _noting_pin(*arguments: Any, **keywords: Any) -> object:
    bound = inspect.signature(_PIN_COMPATIBLE).bind(*arguments, **keywords)
    bound.apply_defaults()
    given = bound.arguments
    _pins[given["package_name"]] = {
        "name": given["package_name"],
        "lower_bound": given["lower_bound"] or given["min_pin"],
        "upper_bound": given["upper_bound"] or given["max_pin"],
        "exact": given["exact"],
    }
    return _PIN_COMPATIBLE(*arguments, **keywords)


def _described(output: Any) -> dict[str, Any]:
    """With the requirements in the words of rattler-build's rendering."""

    def listed(key: str) -> list[Any]:
        return list(output.get_value(key) or [])

    exports = output.get_value("build/run_exports") or {}
    if not isinstance(exports, dict):
        exports = {"weak": exports}
    run_exports = {}
    for kind, specs in exports.items():
        run_exports[kind.replace("constrains", "constraints")] = _with_pins(
            utils.ensure_list(specs)
        )

    return {
        "name": output.name(),
        "version": output.version(),
        "build": output.build_id(),
        "noarch": bool(output.noarch),
        "keys": sorted(output.get_used_vars() | output.get_used_vars(force_top_level=True)),
        "sources": output.get_section("source"),
        "requirements": {
            "build": listed("requirements/build"),
            "host": listed("requirements/host"),
            "run": _with_pins(listed("requirements/run")),
            "run_constraints": _with_pins(listed("requirements/run_constrained")),
            "run_exports": run_exports,
            "pin_run_as_build": _pins_as_built(output),
            "ignore_run_exports": {
                "by_name": listed("build/ignore_run_exports"),
                "from_package": listed("build/ignore_run_exports_from"),
            },
        },
    }


def _with_pins(specs: list[str]) -> list[Any]:
    entries: list[Any] = []
    for spec in specs:
        if spec in _pins:
            entries.append({"pin_compatible": _pins[spec]})
        else:
            entries.append(spec)
    return entries


def _pins_as_built(output: Any) -> dict[str, Any]:
    """The variant's `pin_run_as_build`, and the section whose versions it takes."""
    pins = {}
    for name, pin in output.config.variant.get("pin_run_as_build", {}).items():
        if name == "python" and output.python_version_independent:
            continue
        if isinstance(pin, str):
            pin = {"min_pin": pin, "max_pin": pin}
        bound = inspect.signature(utils.apply_pin_expressions).bind_partial(**pin)
        bound.apply_defaults()
        given = bound.arguments
        pins[name] = {
            "name": name,
            "lower_bound": given["min_pin"],
            "upper_bound": given["max_pin"],
        }
    return {"section": "host" if output.is_cross else "build", "pins": pins}


if __name__ == "__main__":
    question, platform, answer, *rest = sys.argv[1:]
    system, _, arch = platform.partition("-")
    # As on a machine of that platform, since that is where it would be built.
    settings = api.Config(
        platform=system,
        arch=arch,
        host_platform=system,
        host_arch=arch,
        croot=str(Path.cwd() / "work"),
    )
    questions: dict[str, Any] = {"parse": parse, "combine": combine, "render": render}
    found = questions[question](settings, *rest)
    Path(answer).write_text(json.dumps(found, default=list))
