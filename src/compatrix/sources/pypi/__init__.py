"""PyPI and other Python indexes, through uv."""
