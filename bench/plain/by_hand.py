"""What a user does without compatrix: make an environment with uv, and run a command in it.

    python by_hand.py HOW REQUIREMENT… -- COMMAND…

Each environment has the project, requirements.txt and one REQUIREMENT. Prints what passed.
"""

import bisect
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from uv import find_uv_bin

UV = find_uv_bin()
how, *words = sys.argv[1:]
candidates, command = words[: words.index("--")], words[words.index("--") + 1 :]


def passes(requirement: str) -> bool:
    with tempfile.TemporaryDirectory(dir="..") as folder:
        python = f"{folder}/bin/python"
        subprocess.run([UV, "venv", "-q", "--no-project", "-p", sys.executable, folder], check=True)
        wanted = [".", "-r", "requirements.txt", *requirement.split()]
        subprocess.run([UV, "pip", "install", "-q", "-p", python, *wanted], check=True)
        passed = subprocess.run([python, *command], capture_output=True).returncode == 0
    print(requirement, "passes" if passed else "fails")
    return passed


def fails(requirement: str) -> bool:
    return not passes(requirement)


if how == "each":
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(passes, candidates))
elif how == "halve":
    passes(candidates[0])
    passes(candidates[-1])
    bisect.bisect(candidates, False, 1, len(candidates) - 1, key=fails)
elif how == "newest":
    for candidate in reversed(candidates):
        if passes(candidate):
            break
