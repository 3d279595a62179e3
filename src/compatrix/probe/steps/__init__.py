"""Steps that belong to no route."""
