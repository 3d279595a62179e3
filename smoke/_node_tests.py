"""ONNX's own node tests, by name, from the installed onnx."""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path

import onnx

STORED = Path(onnx.__file__).parent / "backend/test/data/node"
#: Their stored outputs are one draw of chance, or one of many ways to write a float as text.
UNDEFINED = ("test_bernoulli", "test_training_dropout", "FLOAT_to_STRING")


def node_tests():
    if not STORED.is_dir():
        return GeneratedTests()
    names = sorted(name for name in os.listdir(STORED) if name.startswith("test_"))
    return {name: StoredTest(name) for name in names if is_defined(name)}


def is_defined(name):
    return not any(word in name for word in UNDEFINED)


class StoredTest:
    """A test's folder, with the attributes of a test that onnx has generated."""

    def __init__(self, name):
        self._name = name

    @functools.cached_property
    def model(self):
        return onnx.ModelProto.FromString((STORED / self._name / "model.onnx").read_bytes())

    @functools.cached_property
    def data_sets(self):
        sets = []
        for folder in sorted((STORED / self._name).iterdir()):
            if folder.name.startswith("test_data_set_"):
                sets.append((_tensors(folder, "input"), _tensors(folder, "output")))
        return sets


def _tensors(folder, prefix):
    count = sum(name.startswith(prefix) for name in os.listdir(folder))
    files = [folder / f"{prefix}_{number}.pb" for number in range(count)]
    return [onnx.TensorProto.FromString(file.read_bytes()) for file in files]


class GeneratedTests(Mapping):
    """Later wheels carry only a module for each operator, which makes its tests on import.

    Making them all takes longer than running them, so only as many are made as are asked for.
    """

    def __init__(self):
        self._package = importlib.import_module("onnx.backend.test.case.node")
        self._modules = [module.name for module in pkgutil.iter_modules(self._package.__path__)]
        self._tests = {}
        self.module_of = {}

    def _make(self, module):
        self._modules.remove(module)
        before = len(self._package._NodeTestCases)
        importlib.import_module(f"{self._package.__name__}.{module}")
        for test in self._package._NodeTestCases[before:]:
            if is_defined(test.name):
                self._tests[test.name] = test
                self.module_of[test.name] = module

    def __getitem__(self, name):
        squashed = name[len("test_") :].replace("_", "")

        def likeness(module):
            letters = zip(squashed, module.replace("_", ""))
            return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], letters)))

        while name not in self._tests and self._modules:
            self._make(max(self._modules, key=likeness))
        return self._tests[name]

    def __iter__(self):
        while self._modules:
            self._make(self._modules[0])
        return iter(sorted(self._tests))

    def __len__(self):
        return sum(1 for _ in self)
