"""Runs one step to its verdict, in a new process or a fork."""
