"""Experiments that find where a failure comes from, and make it small."""
