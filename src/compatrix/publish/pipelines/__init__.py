"""Pipelines that run a matrix on GitHub Actions or Azure Pipelines."""
