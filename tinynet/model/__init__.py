"""The bookkeeping behind layers, losses and optimizers. There is no mathematics here.

built_ins.py   a table of tinynet's own classes
tree.py        the one walk over a model
columns.py     read x to suit a model: its width, dtype and column names
checks.py      the checks at the top of `forward` and `backward`
parameter.py, layer.py, container.py, loss.py, optimizer.py   the base classes
state.py       remember a model's state, and restore it
tracing.py     record what goes through each layer
"""
