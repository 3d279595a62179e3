"""From settings to the files of a pipeline."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import jinja2

from compatrix.publish.pipelines.legs import identifier
from compatrix.publish.pipelines.settings import Settings
from compatrix.publish.pipelines.sizing import MOST_TORCHES, Needs
from compatrix.system import cache
from compatrix.system.files import refuse_to_overwrite, write_atomic

SCRIPT = "ci/compatrix.sh"
FILES = {"github": ".github/workflows/compatrix.yml", "azure": "azure-pipelines.yml"}
COMPARISON = ".github/workflows/compatrix-compare.yml"

_MARK = "# Written by compatrix"
_OPTIONS = "install matrix profile nightly_profile python shards job_minutes schedule"


def render(settings: Settings, needs: Needs) -> dict[str, str]:
    """Each file by its path in the repository. The script is the same for every pipeline."""
    file, objects = FILES[settings.service], f"cache/{cache.root().name}/objects"
    if not needs.jobs:
        return {
            file: _filled(f"{settings.service}.yml", settings, objects=objects),
            SCRIPT: _filled("compatrix.sh", settings, objects=objects),
        }
    # One torch is 5 GB, which is quicker to download than to keep.
    kept = "downloads" if needs.has_pypi else ""
    small = {
        "jobs": needs.jobs,
        "options": _run_options(settings, needs),
        "needs_openmp": needs.torches and any(job.lane.startswith("osx") for job in needs.jobs),
        "kept": objects if needs.torches else kept,
        "kept_variable": "COMPATRIX_CACHE_DIR" if needs.torches else "UV_CACHE_DIR",
    }
    return {file: _filled(f"{settings.service}-job.yml", settings, **small)}


def _run_options(settings: Settings, needs: Needs) -> str:
    """The values come from the job's environment, and are never part of the line."""
    options = ['--matrix "$MATRIX_FILE"']
    if settings.profile or settings.nightly_profile:
        options.append('${MATRIX_PROFILE:+--profile "$MATRIX_PROFILE"}')
    if len(needs.jobs) > 1:
        options.append('--only "platform=$MATRIX_PLATFORMS"')
    if needs.torches > MOST_TORCHES:
        options.append("--disk 12G")
    return " ".join(options)


def render_comparison(settings: Settings) -> dict[str, str]:
    """A workflow of its own, which runs `compare` on a pull request that changes the lock file."""
    checks = shlex.join([*settings.compared, *settings.compare_options])
    return {COMPARISON: _filled("compare.yml", settings, checks=checks)}


def _filled(template: str, settings: Settings, **values: object) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        # Both services have their own meaning for {{ }}.
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"sort_keys": False}
    templates.filters |= {"quoted": _quoted, "identifier": identifier}
    values |= {"mark": _MARK, "command": shlex.join(_command(settings)), "script": SCRIPT}
    return templates.get_template(template).render(
        values, settings=settings, runners=settings.runners
    )


def _quoted(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def _command(settings: Settings) -> list[str]:
    # Always named, so that the command writes the same files in any checkout.
    words = ["compatrix", "ci", settings.service, f"--branch={settings.branch}"]
    default = Settings(settings.service)
    for name in _OPTIONS.split():
        value = getattr(settings, name)
        if value != getattr(default, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    for lane, runner in settings.chosen_runners.items():
        words.append(f"--runner={lane}={runner}")
    if settings.emulate:
        words.append("--emulate")
    words += [f"--path={path}" for path in settings.paths]
    if settings.publish:
        words.append("--publish")
    if not settings.pages:
        words.append("--no-pages")
    if settings.compares:
        words += [f"--compare={case}" for case in settings.compared] or ["--compare"]
        words += [f"--lock={settings.lock}", *settings.compare_options]
    return words


def stale(files: Mapping[str, str], root: Path) -> list[str]:
    return [name for name, text in files.items() if _held(root / name) != text]


def write(files: Mapping[str, str], root: Path, *, force: bool = False) -> None:
    if not force:
        for name in files:
            refuse_to_overwrite(root / name, "--force replaces it", mark=_MARK)
    for name in stale(files, root):
        write_atomic(root / name, files[name])


def _held(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
