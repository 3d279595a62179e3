"""How a step's process is started."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.routes import registry
from compatrix.runner.execute import starting
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import StepCall

CASE = Case("model", "model", Path("model.py"), imports=("numpy", "torch"))
CELL = Cell.of({"python": "3.11", "platform": "linux-64", "source": "pypi", "cuda": "default"})
CALL = StepCall(registry.by_name()["inductor"].steps[0], CELL, case=CASE, loads_case=True)


def start(call=CALL, isolated=False, threads="1", emulated=False, salt="salt", is_repeated=True):
    env, env_vars = SimpleNamespace(emulated=emulated), {"OMP_NUM_THREADS": threads}
    mode = RunMode(isolated)
    return starting.how_to_start(call, env, mode, env_vars, salt, is_repeated=is_repeated)


def with_case(**fields):
    return replace(CALL, case=replace(CASE, **fields))


@pytest.mark.parametrize(
    ("given", "how"),
    [
        ({}, "warmed"),
        ({"is_repeated": False}, "forked"),
        ({"call": with_case(imports=("onnx", "torch"))}, "forked"),
        ({"call": with_case(source="os.environ['TORCH_LOGS'] = '1'")}, "forked"),
        ({"call": with_case(files=(Path("helper.py"),))}, "forked"),
        ({"call": replace(CALL, options={"device": "cuda"})}, "traced"),
        ({"threads": "4"}, "traced"),
        ({"emulated": True}, "traced"),
        ({"isolated": True}, "isolated"),
        ({"salt": None}, "isolated"),
        ({"call": replace(CALL, step=replace(CALL.step, reusable=False))}, "isolated"),
    ],
)
def test_a_step_gets_only_the_speed_ups_that_it_cannot_notice(monkeypatch, given, how):
    monkeypatch.setattr(starting.machine, "has_proc", lambda: True)
    found = start(**given)
    assert found.warm == (how == "warmed")
    assert found.preloads == (("torch",) if how in ("warmed", "forked") else ())
    assert found.trace == found.share_kernels == (how != "isolated")
