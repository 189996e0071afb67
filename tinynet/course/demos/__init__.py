"""The experiments behind `tinynet demo`. Each uses only the public API, so it is an example too.

Each has a `run(picture)` that prints what it found, saves its picture and returns its results.
If those hold a list of "failures", the command reports them and exits with status 1.
"""

DEMOS = {
    "xor": "check the gradients, then learn XOR",
    "gates": "one neuron learns AND, OR and NAND",
    "compose": "XOR wired from three trained gates",
    "linear": "why one layer cannot learn XOR",
    "features": "the right features make one layer enough",
    "hidden": "a hidden layer finds those features itself, with a custom layer",
    "stream": "learn from an endless stream with named columns",
    "restarts": "how the start decides the end, over 8,000 networks",
    "quadrants": "XOR over the whole plane needs more units",
    "vanishing": "gradients that vanish or explode in deep stacks",
}
