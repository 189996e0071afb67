"""More layers, in the same style as `tinynet.backprop`, and the loss that goes with Softmax."""
