"""The gradient checker: compare a `backward` with slopes measured from `forward` alone.

What is checked
    functions.py   a function of named arrays, and that function at one point
    pairs.py       `check_backward`: anybody's code as such a function
    layers.py      `gradcheck`: a layer or a loss as such a function
    state.py       rewind whatever a pass changes
Is it right?
    checking.py    the whole check of one function; start here
    points.py      choose where to check
    slopes.py      measure a slope, with an error bar
    comparing.py   compare a gradient with the slopes
What is wrong, and where?
    jacobians.py   the numerical Jacobian beside backward's
    causes.py      name the mistake
    recording.py   list the arrays that each line of a pass makes
    lines.py       find the faulty line
    reports.py     print the results

command.py is `tinynet gradcheck`, and arrays.py has norms and other small array helpers.
"""
