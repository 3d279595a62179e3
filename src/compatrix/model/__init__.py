"""The values that every other package speaks in: cells, cases, checks, routes and rows. No I/O."""
