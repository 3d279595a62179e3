"""The built-in routes, a folder for each family, and the registry that finds other packages' too.

A folder's `__init__.py` declares its routes and runs in the tool. Its other files are steps, which
run inside the environment under test.
"""
