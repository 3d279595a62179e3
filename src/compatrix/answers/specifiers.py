"""The specifier that admits the releases that passed, and no other."""

from collections.abc import Collection, Sequence

from packaging.version import Version


def admitting(good: Collection[str], released: Sequence[str]) -> str | None:
    """It is open at the top only if the newest release is good. None if nothing is."""
    if not good:
        return None
    passed = sorted(map(Version, good))
    low, high = passed[0], passed[-1]
    others = sorted(set(map(Version, released)) - set(passed))
    capped = any(version > high for version in others)
    if capped and low == high:
        return f"=={low}"
    clauses = [f">={low}", *(f"!={version}" for version in others if low < version < high)]
    if capped:
        clauses.append(f"<={high}")
    return ",".join(clauses)
