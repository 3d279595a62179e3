"""A cell's own check: it installs, `pip check` agrees, and its packages import."""

import re
import time
from dataclasses import replace

from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN, requirement_name
from compatrix.runner.attempts import Attempts, Place, Way
from compatrix.runner.judging import blame_machine
from compatrix.runner.probing import Step
from compatrix.runner.result import Result
from compatrix.sources.existing.source import Existing
from compatrix.sources.protocol import Environment
from compatrix.system import cache, processes
from compatrix.system.output import last_line


def check_environment(attempts: Attempts, matrix: Matrix, place: Place, way: Way) -> Result:
    began = time.monotonic()
    contents = attempts.contents(place, install=False) if way.shortcuts else None
    # Artifacts that have all been installed before, and fit together, need not be again.
    if contents and not place.lock.relaxed and contents.is_consistent():
        result = _import_all(attempts, matrix, place, way)
        if result.reused_from:
            note = "each of its packages has been installed before, and their requirements agree"
            return replace(result, reuse=f"{note}\n{result.reuse}")
    env = attempts.environments.get(place.source, place.lock)
    if isinstance(place.source, Existing):
        clash, said = place.source.clashes(), f"testing {env.python} as it is\n"
    else:
        clash, said = _pip_check(env)
    log = re.sub(
        r"(?m)^Using Python .* at: .*\n", "", attempts.environments.install_log(env) + said
    )
    installed = Result("pass", log=log, seconds=time.monotonic() - began, executed=True)
    result = installed.then(_import_all(attempts, matrix, place, way))
    if clash and result.outcome == "pass":
        result = blame_machine(replace(result, outcome="fail", stage="pip-check", cause=clash))
    return result


def _pip_check(env: Environment) -> tuple[str | None, str]:
    argv = [find_uv_bin(), "pip", "check", "--no-config", "--no-cache", "--color", "never"]
    with cache.scratch() as scratch:
        finished = processes.run(
            [*argv, "--python", env.python], env={"UV_NO_WRAP": "1", "TMPDIR": str(scratch)}
        )
    # pip has no quarrel with a wheel's platform tag, on which NVIDIA's wheels are careless.
    lines = [line for line in finished.output.splitlines() if line.startswith("The package")]
    clashes = [line for line in lines if "built for a different platform" not in line]
    if finished.code and not lines:
        raise MachineError(f"pip check did not run: {last_line(finished.output)}", finished.output)
    return "; ".join(clashes).replace("`", "") or None, finished.output


def _import_all(attempts: Attempts, matrix: Matrix, place: Place, way: Way) -> Result:
    """Each in a process of its own, so that the cause names the one that broke."""
    if not matrix.check_imports:
        return Result("pass", "pip-check")
    lock, contents = place.lock, attempts.contents(place)
    local = [a.name for a in lock.artifacts if any(h.startswith("tree:") for h in a.hashes)]
    named = [*place.cell.pins, *map(requirement_name, matrix.packages), *local]
    # However torch came into the cell, it has to be the build that the cell is named for.
    named += ["torch"] if lock.cuda != "default" else []
    result = Result("pass", "import")
    for name in dict.fromkeys(name for name in named if name in lock.by_name):
        usual = [module for module, package in WELL_KNOWN.items() if package == name]
        modules = contents.manifests[name].modules if contents else usual
        if isinstance(place.source, Existing):
            modules = place.source.modules(name)
        if not modules:
            continue
        options = {"modules": list(modules), **({"cuda": lock.cuda} if name == "torch" else {})}
        result = result.then(attempts.run([(place, Step("imports", options=options))], way))
        if result.outcome != "pass":
            return replace(result, stage="import", cause=f"import {name}: {result.cause}")
    return result
