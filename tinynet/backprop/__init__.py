"""Backpropagation itself. Read these files in this order:

layer.py        what a layer promises: forward, and backward by the chain rule
dense.py        the layer that holds the weights
activations.py  the bends between Dense layers
sequential.py   layers in a chain
losses.py       how wrong a prediction is, and where the gradient starts
optimizers.py   how a gradient becomes a change of weights
step.py         all of it together: one step of training

A batch is the rows used in one step. You can ignore whatever comes from `tinynet.support`: its base
classes check input, and its helpers are plain NumPy, spelled for speed.

matmul(a, b)    a @ b, stored in `out` if that is given
sum_rows(a)     a.sum(axis=0); sum_columns is the same along axis 1
log1p(a)        log(1 + a)
ONE, FORTY      1 and 40
"""
