"""From cells and checks to rows. run.py is the way in."""
