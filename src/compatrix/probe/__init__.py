"""Runs inside the environment under test, on Python 3.8 and later.

It imports only the standard library and the packages under test, and is never installed there.
"""
