"""From a bug report to a case, a matrix and a verdict."""
