"""Backpropagation itself. These are the lines that run when you call `fit`. Read them in order:

layer.py        what a layer promises: forward, and backward by the chain rule
dense.py        the layer that holds the weights
activations.py  the non-linear functions between Dense layers
sequential.py   layers in a chain
losses.py       how wrong a prediction is, and where the gradient starts
optimizers.py   how a gradient becomes a change of weights
step.py         all of it together: one step of training

initializers.py has the starting weights, and sums.py has quick ways to add up an array.
"""
