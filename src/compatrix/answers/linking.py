"""What the `link` rows of one or two environments add to an answer."""

from typing import Any

from packaging.version import Version

from compatrix.answers.trials import Trial
from compatrix.model.cards import CARDS
from compatrix.model.keys import LINK_KEY
from compatrix.model.needs import SYSTEMS, Needs, spans, unusual_libraries
from compatrix.model.words import listed


def needs_of(trial: Trial) -> Needs | None:
    row = trial.by_check.get(LINK_KEY)
    return row.needs if row else None


def dropped(before: Trial, after: Trial) -> dict[str, Any]:
    """The cards and systems that the later environment gives up, and the libraries that it adds."""
    old, new = needs_of(before), needs_of(after)
    if old is None or new is None:
        return {}
    found: dict[str, Any] = {}
    for name in SYSTEMS:
        if old.get(name) and new.get(name) and Version(new[name]) > Version(old[name]):
            found[name] = [old[name], new[name]]
    found["gpus"] = [one for one in old.get("gpus") or () if one not in (new.get("gpus") or ())]
    found["system"] = [one for one in unusual_libraries(new) if one not in old["system"]]
    return {name: value for name, value in found.items() if value}


def notes(before: Trial, after: Trial) -> list[str]:
    """What an upgrade asks of the machine, and what did not link before it either."""
    drops, lines = dropped(before, after), []
    if "gpus" in drops:
        examples = []
        for one in drops["gpus"][::-1]:
            if one in CARDS:
                examples.append(CARDS[one].split(", ")[0])
        lines.append(
            f"The upgrade drops the cards of compute capability {spans(drops['gpus'])}, "
            f"such as the {listed(examples[:3])}."
        )
    for name, title in SYSTEMS.items():
        if name in drops:
            old, new = drops[name]
            lines.append(f"The upgrade needs {title} {new}, where {old} was enough.")
    if "system" in drops:
        lines.append(f"The upgrade needs {listed(drops['system'], 6)} from the machine.")
    earlier, later = before.by_check.get(LINK_KEY), after.by_check.get(LINK_KEY)
    if earlier and later and earlier.failed and later.failed:
        lines.append(f"The binaries do not link before the upgrade either: {later.cause}.")
    return lines
