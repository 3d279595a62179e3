"""The `conda-forge` source, on py-rattler."""
