"""From cells to installed environments: solving, locks, installing, and the disk that they take."""
