"""A static site, made from rows alone."""
