"""Small networks with one faulty line each, for scoring how well a checker finds that line.

The cases were written without sight of the checker and are model-labelled. `first` holds 30, and
`reserve` 20 more of the same mix.

A case is a function `case_<name>` that takes nothing and returns the report of one check. Its
faulty line ends in a comment that gives the right line, and stands after the case before it.
"""
