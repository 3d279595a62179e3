"""The environment variables that a check sees. Anything not listed here stays outside."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from compatrix.errors import InputError
from compatrix.runner.plan import StepCall
from compatrix.system.credentials import VARIABLE, remember_declared, remember_environment
from compatrix.system.redact import without_credentials
from compatrix.system.urls import notice_urls

if TYPE_CHECKING:
    from compatrix.sources.protocol import Environment

#: These can change a result, so a change to one makes stored rows out of date.
_RESULT_AFFECTING = re.compile(
    r"CC|CXX|CPATH|(C|CPLUS)_INCLUDE_PATH|(LD_|DYLD_)?LIBRARY_PATH|SDKROOT|DEVELOPER_DIR"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES)|OPENBLAS_(CORETYPE|L2_SIZE)|NVPL_\w+|OMP_PREFIX"
)
#: These only say where things are, and how to reach the network.
_NEUTRAL = re.compile(
    r"HOME|USER|LOGNAME|TZ|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|XDG_CACHE_HOME|TORCH_HOME|HF_(HOME|ENDPOINT|HUB_(CACHE|OFFLINE|DISABLE_\w+|\w+_TIMEOUT))"
)
FIXED = {
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
    "NVIDIA_TF32_OVERRIDE": "0",
    # One core a check, whatever -j is: results must not depend on it.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


def result_affecting(declared: Mapping[str, str], *, hidden: bool = False) -> dict[str, str]:
    """The variables on which results depend, with the matrix's `env` filled in.

    `hidden` leaves out the user's own.
    """

    def fill(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"env: {match[0]} is used, but {match[1]} is not set")
        return os.environ[match[1]]

    remember_environment(os.environ)
    remember_declared(declared)
    env_vars = dict(FIXED)
    for name, value in os.environ.items():
        if _RESULT_AFFECTING.fullmatch(name) and not hidden:
            env_vars[name] = value
    for name, value in declared.items():
        env_vars[name] = VARIABLE.sub(fill, value)
        notice_urls(value)
    return env_vars


def for_step(call: StepCall, env_vars: Mapping[str, str]) -> Mapping[str, str]:
    if hides_gpu(call):
        return {**env_vars, "CUDA_VISIBLE_DEVICES": ""}
    return env_vars


def hides_gpu(call: StepCall) -> bool:
    """A model or a graph that runs on the CPU sees no GPU.

    torch's compiler starts CUDA wherever it sees a card, which a fork does not survive and which
    an old driver turns into warnings. Other kinds of case choose their device themselves.
    """
    is_ours = call.case is None or call.case.kind in ("model", "graph")
    return is_ours and call.options.get("device") != "cuda"


def for_process(
    env: Environment, env_vars: Mapping[str, str], scratch: Path, *, hidden: bool = False
) -> dict[str, str]:
    """`hidden` gives it a home of its own, and nothing of the user's."""
    neutral = {"HOME": str(scratch)} if hidden else _neutral()
    usual_path = os.defpath if hidden else _path_without_active_environment()
    path = [env.variables.get("PATH"), env_vars.get("PATH") or usual_path]
    return {
        **neutral,
        **scratch_variables(scratch),
        **env.variables,
        **env_vars,
        "PATH": os.pathsep.join(filter(None, path)),
    }


def for_recipe_tests(declared: Mapping[str, str]) -> dict[str, str]:
    """As under a builder, they get every core, and no program from the user's PATH."""
    env_vars = _neutral()
    for name, value in result_affecting(declared).items():
        if name in declared or not name.endswith("_THREADS"):
            env_vars[name] = value
    env_vars.pop("HOME", None)
    return env_vars


def _neutral() -> dict[str, str]:
    neutral = {}
    for name, value in os.environ.items():
        if _NEUTRAL.fullmatch(name) and value == without_credentials(value):
            neutral[name] = value
    return neutral


def scratch_variables(scratch: Path) -> dict[str, str]:
    return {
        "TMPDIR": str(scratch),
        # Never shared between environments: the key of Inductor's graph cache leaves out sympy.
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor-cache"),
        "TRITON_CACHE_DIR": str(scratch / "triton"),
    }


def _path_without_active_environment() -> str:
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if name in os.environ:
            folders = [folder for folder in folders if folder != os.environ[name] + "/bin"]
    return os.pathsep.join(folders)
