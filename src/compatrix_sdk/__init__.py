"""What the steps of a route import, inside the environment under test."""
