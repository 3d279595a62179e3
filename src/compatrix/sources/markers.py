"""Whether a requirement applies in a cell, which may be of another platform than this machine."""

from packaging.markers import Marker


def holds(marker: Marker | None, platform: str, python: str) -> bool:
    system, _, architecture = platform.partition("-")
    facts = {
        "extra": "",
        "sys_platform": "linux" if system == "linux" else "darwin",
        "platform_system": "Linux" if system == "linux" else "Darwin",
        "platform_machine": "x86_64" if architecture == "64" else architecture,
        "python_version": python,
        # The last possible patch release, as in a solve.
        "python_full_version": f"{python}.99",
    }
    return marker is None or marker.evaluate(facts)
