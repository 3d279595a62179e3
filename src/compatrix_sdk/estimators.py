"""A saved Python object as a case: it is loaded, and if it is an estimator, it is used."""

from __future__ import annotations

import importlib.util
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import causes, pickles, values
from .generating import Unfit
from .job import Job, Verdict
from .outcome import Outcome

#: The methods of an estimator that give its outputs, as scikit-learn names them.
_METHODS = ("predict", "predict_proba", "decision_function", "transform")
_ROWS = 64


def load(job: Job) -> Any:
    job.stage("load")
    modules = pickles.modules_in(job.path)
    # Its classes may be in a module beside it.
    sys.path.insert(0, os.path.dirname(job.path))
    try:
        if "joblib" in modules:
            import joblib

            return joblib.load(job.path)
        with open(job.path, "rb") as stream:
            return pickle.load(stream)
    except ModuleNotFoundError as error:
        # A module that a package has lost is a finding. A whole package was never installed.
        if error.name not in modules:
            raise
        settings = os.path.splitext(os.path.basename(job.path))[0] + ".toml"
        cause = f"it needs the module {error.name}; list its package under `dependencies`"
        raise Verdict(Outcome.BLOCKED, f"{cause} in {settings}") from error
    except AttributeError as error:
        if "__main__" not in str(error):
            raise
        cause = f"its class was defined in the script that saved it ({causes.describe(error)})"
        raise Verdict(Outcome.BLOCKED, f"{cause}; write a case that loads it") from error


def estimators_in(saved: Any) -> dict[str, Any]:
    """By their keys, if it is a container such as `{"model": …}`. Its own key is empty."""
    # The class is asked, as an estimator that has loaded badly may have lost its methods.
    if any(hasattr(type(saved), name) or hasattr(saved, name) for name in _METHODS):
        return {"": saved}
    found = {}
    for key, member in _members(saved):
        for inner, estimator in estimators_in(member).items():
            found[f"{key}.{inner}" if inner else key] = estimator
    return found


def _members(saved: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(saved, Mapping):
        yield from ((str(key), member) for key, member in saved.items())
    elif isinstance(saved, (list, tuple)):
        yield from ((str(number), member) for number, member in enumerate(saved))


def is_data(saved: Any) -> bool:
    """Whether it is only arrays, numbers and text, and so its own output."""
    try:
        values.freeze(_plain(saved))
    except Verdict:
        return False
    return True


def generated_table(estimator: Any) -> Any:
    """Rows of seeded numbers, which it takes."""
    count = getattr(estimator, "n_features_in_", None)
    if not isinstance(count, (int, np.integer)):
        raise Unfit("it loads, and does not say how many columns it takes")
    random = np.random.RandomState(0)
    # Rows of several sizes, so that they fall on both sides of a tree's thresholds.
    table = random.standard_normal((_ROWS, count)) * 10 ** random.uniform(-1, 2.5, (_ROWS, 1))
    try:
        outputs(estimator, table)
    except (ValueError, TypeError, KeyError) as error:
        raise Unfit(f"it loads, and refuses generated ones: {causes.describe(error)}") from error
    return table


def stored_table(estimator: Any, stored: dict[str, Any]) -> Any:
    """One array is the table. Several are its columns, by name."""
    names = _column_names(estimator)
    if names and set(names) <= set(stored):
        return _frame({name: stored[name] for name in names})
    if len(stored) != 1 and names:
        raise Unfit(f"it takes the columns {', '.join(names)}, and got {', '.join(stored)}")
    if len(stored) != 1:
        return _frame(stored)
    (table,) = stored.values()
    count = getattr(estimator, "n_features_in_", None)
    if isinstance(count, (int, np.integer)) and table.ndim == 2 and table.shape[1] != count:
        raise Unfit(f"it takes {count} columns, and got {table.shape[1]}")
    return table


def outputs(estimator: Any, table: Any) -> dict[str, Any]:
    """What each of its methods makes of a table."""
    names = _column_names(estimator)
    is_unnamed = isinstance(table, np.ndarray) and table.ndim == 2
    if names and is_unnamed and importlib.util.find_spec("pandas"):
        table = _frame(dict(zip(names, table.T)))
    methods = [name for name in _METHODS if hasattr(estimator, name)]
    if not methods:
        # Asking for one raises the reason why it has none.
        methods = [name for name in _METHODS if hasattr(type(estimator), name)]
    return {name: _plain(getattr(estimator, name)(table)) for name in methods}


def contents(saved: Any) -> dict[str, Any]:
    return {"class": type(saved).__name__, "data": _plain(saved) if is_data(saved) else None}


def _column_names(estimator: Any) -> list[str]:
    names = getattr(estimator, "feature_names_in_", None)
    return [] if names is None else [str(name) for name in names]


def _frame(columns: dict[str, Any]) -> Any:
    try:
        import pandas
    except ImportError:
        cause = "inputs in named columns need pandas; list it under `dependencies`"
        raise Verdict(Outcome.BLOCKED, cause) from None
    for name, column in columns.items():
        if column.ndim != 1 and column.shape[1:] != (1,):
            raise Unfit(f"the column {name} has the shape {column.shape}")
    if len({len(column) for column in columns.values()}) > 1:
        raise Unfit("its columns differ in length")
    return pandas.DataFrame({name: column.ravel() for name, column in columns.items()})


def _plain(output: Any) -> Any:
    if hasattr(output, "toarray"):
        return output.toarray()
    return output.to_numpy() if hasattr(output, "to_numpy") else output
