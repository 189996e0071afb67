"""More layers, a loss and an optimizer, in the same style as `tinynet.backprop`."""
