"""The exercises and their grader: `tinynet exercises` and `tinynet grade`.

starter1.py, starter2.py   what students are given, a file for each track
track1.py, track2.py       what makes each answer right, with checks.py and stand_ins.py
files.py                   reads and writes work files and notebooks
marking.py                 runs each file in a process of its own
marks.py                   turns an error into feedback
sheets.py                  lays out the marks, as text or CSV
commands.py                the two commands
"""
