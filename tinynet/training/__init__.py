"""Training: batches, epochs, the loss history and early stopping, around `backprop.step`.

fitting.py     `fit` and `fit_stream`
pairing.py     refuse a model, loss and optimizer that do not belong together
reading.py     check the data against them
epochs.py      the loop, with history.py and progress.py
weighting.py   row weights
stopping.py    patience
divergence.py  notice a blow-up, and go back to before it
many.py        `fit_many`, with stacks.py
"""
