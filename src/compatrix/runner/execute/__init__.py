"""Runs jobs. From the top: executor.py, jobs.py, retry.py, launcher.py, probing.py, judge.py."""
