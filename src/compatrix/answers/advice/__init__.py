"""Advice that is run before it is given: pin patches, and diffs of declared bounds."""
