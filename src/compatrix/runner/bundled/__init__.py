"""The runner inside a bundle: Python 3.8, the standard library, and one check at a time."""

FORMAT = 1
