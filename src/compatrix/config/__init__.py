"""Reads matrix.yaml, patch files and case headers into the values of `model`."""
