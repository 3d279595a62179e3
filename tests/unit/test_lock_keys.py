"""A lock that a release stored is still used, so an upgrade of compatrix moves no package."""

import os

from support import ROOT

from compatrix.config.load import load
from compatrix.envs.resolver import Resolver


def test_a_matrix_with_a_patch_has_the_key_that_format_1_gave_it(tmp_path, monkeypatch):
    # A folder of wheels in the user's settings would be part of the key.
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    patch = ROOT / "patches/torch-2.5-sympy.yaml"
    (tmp_path / "matrix.yaml").write_text(f"axes: {{torch: 2.5.1}}\npatches: [{patch}]\ncases: []")
    resolver = Resolver(load(tmp_path / "matrix.yaml"), tmp_path)
    assert resolver.locks(resolver.cells()[0]).file.key == "31a4482258238f24ff8f"
