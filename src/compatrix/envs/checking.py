"""`pip check` on an installed environment."""

import re
from collections.abc import Collection

from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.model.names import package_name
from compatrix.sources.protocol import Environment
from compatrix.system import cache, processes
from compatrix.system.output import last_line


def pip_check(env: Environment, overridden: Collection[str] = ()) -> tuple[str | None, str]:
    """The declared requirements that are not met, if any, and a log.

    What the environment's owner has `overridden` is as they want it.
    """
    argv = [find_uv_bin(), "pip", "check", "--no-config", "--no-cache", "--color", "never"]
    with cache.scratch() as scratch:
        finished = processes.run(
            [*argv, "--python", env.python], env={"UV_NO_WRAP": "1", "TMPDIR": str(scratch)}
        )
    # pip has no quarrel with a wheel's platform tag, on which NVIDIA's wheels are careless.
    lines = [line for line in finished.output.splitlines() if line.startswith("The package")]
    clashes = []
    for line in lines:
        required = re.search(r"requires `([\w.-]+)", line)
        is_meant = required and package_name(required[1]) in overridden
        if not is_meant and "built for a different platform" not in line:
            clashes.append(line)
    if finished.code and not lines:
        raise MachineError(f"pip check did not run: {last_line(finished.output)}", finished.output)
    log = re.sub(r"(?m)^Using Python .* at: .*\n", "", finished.output)
    return "; ".join(clashes).replace("`", "") or None, log
