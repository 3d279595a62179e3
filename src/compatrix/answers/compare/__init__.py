"""`compatrix compare`: what an upgrade does to checks, saved files, outputs, time and memory."""
