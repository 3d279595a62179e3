"""`pip check` on an installed environment."""

import re

from compatrix.errors import MachineError
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.sources.protocol import Environment
from compatrix.sources.pypi.settings import settings_of
from compatrix.sources.pypi.uv import run_uv
from compatrix.system.output import last_line


def pip_check(env: Environment, matrix: Matrix) -> tuple[str | None, str]:
    """The declared requirements that are not met, if any, and a log.

    What the environment's owner has overridden is as they want it.
    """
    finished = run_uv(settings_of(matrix), ["pip", "check", "--python", env.python])
    # pip has no quarrel with a wheel's platform tag, on which NVIDIA's wheels are careless.
    lines = [line for line in finished.output.splitlines() if line.startswith("The package")]
    clashes = []
    for line in lines:
        required = re.search(r"requires `([\w.-]+)", line)
        is_meant = required and package_name(required[1]) in matrix.environment.overridden
        if not is_meant and "built for a different platform" not in line:
            clashes.append(line)
    if finished.code and not lines:
        raise MachineError(f"pip check did not run: {last_line(finished.output)}", finished.output)
    log = re.sub(r"(?m)^Using Python .* at: .*\n", "", finished.output)
    return "; ".join(clashes).replace("`", "") or None, log
