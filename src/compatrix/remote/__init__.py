"""Running elsewhere: shards, a bundle, or the workers of a Dask cluster."""
