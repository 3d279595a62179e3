"""One step a file. `run(job)` returns on a pass; `warm()` prepares a fork server."""
