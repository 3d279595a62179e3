"""How far each output has moved, over all inputs."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from compatrix_sdk.values import Value


def of(expected: Sequence[Value], actual: Sequence[Value]) -> dict[str, float]:
    """Metrics named `MEASURE/OUTPUT`. Outputs that cannot be lined up get none."""
    pairs: dict[str, list[tuple[Any, Any]]] = {}
    for want, got in zip(expected, actual):
        found = {leaf.path: leaf.array for leaf in got.leaves}
        for leaf in want.leaves:
            pairs.setdefault(leaf.path, []).append((leaf.array, found.get(leaf.path)))
    metrics = {}
    for path, arrays in pairs.items():
        filled = [(old, new) for old, new in arrays if old.size]
        if filled and all(_are_comparable(old, new) for old, new in arrays):
            for name, number in _of_output(filled).items():
                metrics[f"{name}/{path}"] = number
    return metrics


def _are_comparable(old: Any, new: Any) -> bool:
    if new is None or old.shape != new.shape:
        return False
    return old.dtype.kind in "biuf" and new.dtype.kind in "biuf"


def _of_output(pairs: list[tuple[Any, Any]]) -> dict[str, float]:
    errors, cosines = [], []
    labels = changed = 0
    for old, new in pairs:
        x, y = old.astype(np.float64), new.astype(np.float64)
        with np.errstate(all="ignore"):
            alike = (x == y) | (np.isnan(x) & np.isnan(y))
            errors.append(np.where(alike, 0.0, np.abs(x - y)).max())
        if old.dtype.kind != "f":
            continue
        finite = np.isfinite(x) & np.isfinite(y)
        lengths = np.linalg.norm(x[finite]) * np.linalg.norm(y[finite])
        if lengths:
            cosines.append(min(1.0, float(np.dot(x[finite], y[finite]) / lengths)))
        if x.ndim and x.shape[-1] > 1:
            differs = x.argmax(-1) != y.argmax(-1)
            labels += int(differs.size)
            changed += int(differs.sum())
    found = {"max_error": float(np.max(errors))}
    if cosines:
        found["cosine"] = min(cosines)
    if labels:
        found.update(top1_changed=changed, top1_total=labels)
    return found
