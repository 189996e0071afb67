"""The gradient checker: compare each `backward` with slopes measured from `forward` alone.

checker.py   `gradcheck` itself
parts.py     split a model into the pieces that can be blamed
points.py    choose where to check
sites.py     run one piece at one point, and watch what its backward does
slopes.py    measure a slope, with an error bar
verdicts.py  judge a gradient against the measurements
causes.py    name the mistake
reports.py   say it
"""
