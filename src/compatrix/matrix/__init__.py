"""matrix.yaml, patch files and case headers, read into typed values."""
