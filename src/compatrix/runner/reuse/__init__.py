"""When a result that is already there still holds, in this cell or in another."""
