"""A row's `needs`, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from compatrix.model.cards import CARDS

Needs = Mapping[str, Any]
#: The fields that hold a lowest version, and what each is the version of.
SYSTEMS = {"glibc": "glibc", "macos": "macOS", "driver": "NVIDIA's driver"}
#: Every Linux that runs wheels has the first three, and the driver brings the last.
_USUAL = ("libgcc_s.so.1", "libstdc++.so.6", "libz.so.1", "libcuda.so.1")


def needs_text(needs: Needs | None) -> str:
    """As in `glibc 2.28, NVIDIA's driver 580`, and so on. Empty for nothing."""
    if not needs:
        return ""
    parts = []
    for name, title in SYSTEMS.items():
        if needs.get(name):
            parts.append(f"{title} {needs[name]}")
    if needs.get("gpus"):
        parts.append(f"a card of compute capability {spans(needs['gpus'])}")
    if unusual_libraries(needs):
        parts.append(f"and from the machine {', '.join(unusual_libraries(needs))}")
    return ", ".join(parts).removeprefix("and ")


def unusual_libraries(needs: Needs) -> list[str]:
    return [name for name in needs.get("system") or () if name not in _USUAL]


def spans(capabilities: Sequence[str]) -> str:
    """As in `5.0 to 8.9, 12.0`."""
    runs: list[list[str]] = [[]]
    for capability in CARDS:
        if capability in capabilities:
            runs[-1].append(capability)
        else:
            runs.append([])
    texts = []
    for run in filter(None, runs):
        texts.append(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}")
    return ", ".join(texts)
