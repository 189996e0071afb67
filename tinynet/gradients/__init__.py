"""The gradient checker: compare a `backward` with slopes measured from `forward` alone.

What is checked
    functions.py   a function of named arrays, and that function at one point
    pairs.py       `check_backward`: anybody's code as such a function
    layers.py      `gradcheck`: a layer or a loss as such a function
    parts.py       split a model into the layers that can be blamed
    state.py       rewind whatever a pass changes
How
    checking.py    the whole check of one function; start here
    points.py      choose where to check
    slopes.py      measure a slope, with an error bar
    verdicts.py    hold a gradient against the slopes
What went wrong
    jacobians.py   the measured Jacobian beside backward's
    causes.py      name the mistake; branches.py and paths.py each look for one family
    reports.py     say it
For the command line and `tinynet.testing`
    command.py, factories.py
"""
