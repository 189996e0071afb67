"""Checks and bookkeeping that keep `tinynet.backprop` down to its mathematics."""
