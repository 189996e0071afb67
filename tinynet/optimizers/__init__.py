"""Optimizers beyond SGD, in the same style as `tinynet.backprop`."""
