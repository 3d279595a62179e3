"""From settings to the files of a pipeline."""

import json
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

import jinja2

from compatrix.errors import InputError
from compatrix.publish.pipelines.legs import identifier
from compatrix.publish.pipelines.settings import Settings
from compatrix.system import cache
from compatrix.system.files import write_atomic

SCRIPT = "ci/compatrix.sh"
FILES = {"github": ".github/workflows/compatrix.yml", "azure": "azure-pipelines.yml"}

_MARK = "# Written by compatrix"


def render(settings: Settings) -> dict[str, str]:
    """Each file by its path in the repository. The script is the same for every pipeline."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        # Both services have their own meaning for {{ }}.
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"quoted": _quoted, "identifier": identifier}
    values = {
        "mark": _MARK,
        "command": shlex.join(_command(settings)),
        "settings": settings,
        "runners": json.dumps(settings.runners),
        "script": SCRIPT,
        "objects": f"cache/{cache.root().name}/objects",
    }
    return {
        FILES[settings.service]: templates.get_template(f"{settings.service}.yml").render(values),
        SCRIPT: templates.get_template("compatrix.sh").render(values),
    }


def _quoted(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def _command(settings: Settings) -> Iterator[str]:
    yield from ("compatrix", "ci", settings.service)
    default = Settings(settings.service)
    for name in ("install", "matrix", "profile", "nightly_profile", "branch", "python", "shards"):
        if (value := getattr(settings, name)) != getattr(default, name):
            yield f"--{name.replace('_', '-')}={value}"
    yield from (f"--runner={lane}={runner}" for lane, runner in settings.chosen_runners.items())
    yield from ["--emulate"] * settings.emulate + ["--no-pages"] * (not settings.pages)


def stale(files: Mapping[str, str], root: Path) -> list[str]:
    return [name for name, text in files.items() if _held(root / name) != text]


def write(files: Mapping[str, str], root: Path, *, force: bool = False) -> None:
    for name in files:
        held = _held(root / name)
        if held is not None and _MARK not in held and not force:
            raise InputError(f"{root / name}: compatrix did not write this; --force replaces it")
    for name in stale(files, root):
        write_atomic(root / name, files[name])


def _held(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
