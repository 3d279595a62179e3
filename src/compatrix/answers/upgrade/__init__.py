"""`compatrix upgrade`: the newest of everything, but for what breaks."""
