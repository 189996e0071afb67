"""Training: batches, epochs, the loss history and early stopping, around `backprop.step`."""
