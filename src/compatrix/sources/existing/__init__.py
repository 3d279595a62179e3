"""An interpreter that is tested as it is."""
