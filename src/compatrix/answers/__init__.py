"""Strategies that choose cells for the runner, each to settle one question."""
