"""The environment variables that a check sees. Anything not listed here stays outside."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from compatrix.errors import InputError
from compatrix.sources.protocol import Environment
from compatrix.system.redact import without_credentials

#: These can change a result, so a change to one makes stored rows out of date.
_DECISIVE = re.compile(
    r"CC|CXX|CPATH|(C|CPLUS)_INCLUDE_PATH|(LD_|DYLD_)?LIBRARY_PATH|SDKROOT|DEVELOPER_DIR"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES)|OPENBLAS_(CORETYPE|L2_SIZE)|NVPL_\w+"
)
#: These only say where things are, and how to reach the network.
_NEUTRAL = re.compile(
    r"HOME|USER|LOGNAME|TZ|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|XDG_CACHE_HOME|TORCH_HOME|HF_(HOME|ENDPOINT|HUB_(CACHE|OFFLINE|DISABLE_XET|\w+_TIMEOUT))"
)
FIXED = {
    "LANG": "C.UTF-8",
    "NO_COLOR": "1",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
    "NVIDIA_TF32_OVERRIDE": "0",
    # One core a check, whatever -j is: results must not depend on it.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


def decisive(declared: Mapping[str, str]) -> dict[str, str]:
    """The variables on which results depend, with the matrix's `env` filled in."""

    def fill(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"env: {match[0]} is used, but {match[1]} is not set")
        return os.environ[match[1]]

    inherited = {k: v for k, v in os.environ.items() if _DECISIVE.fullmatch(k)}
    own = {name: re.sub(r"\$\{(\w+)\}", fill, value) for name, value in declared.items()}
    return {**FIXED, **inherited, **own}


def for_process(env: Environment, chosen: Mapping[str, str], scratch: Path) -> dict[str, str]:
    neutral = {
        name: value
        for name, value in os.environ.items()
        if _NEUTRAL.fullmatch(name) and value == without_credentials(value)
    }
    active = [os.environ[n] + "/bin" for n in ("VIRTUAL_ENV", "CONDA_PREFIX") if n in os.environ]
    inherited = os.environ.get("PATH", os.defpath).split(os.pathsep)
    path = chosen.get("PATH") or os.pathsep.join(p for p in inherited if p not in active)
    return {
        **neutral,
        "TMPDIR": str(scratch),
        # Never shared between environments: the key of Inductor's graph cache leaves out sympy.
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        "TRITON_CACHE_DIR": str(scratch / "triton"),
        **env.variables,
        **chosen,
        "PATH": os.pathsep.join(filter(None, (env.variables.get("PATH"), path))),
    }
