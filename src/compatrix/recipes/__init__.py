"""Recipes and feedstocks, by way of conda-build, rattler-build and conda-smithy."""
