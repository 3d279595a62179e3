"""The files in which people already keep an environment. `read.py` is the way in."""
