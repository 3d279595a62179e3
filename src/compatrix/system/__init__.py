"""This machine: its processes, files, cache and hardware."""
