"""The exercises and their grader: `tinynet exercises` and `tinynet grade`.

starter1.py, starter2.py   what students are given, a file for each track
track1.py, track2.py       what makes each answer right, with verdicts.py and stand_ins.py
blocks.py                  cuts a submission into parts that can fail alone
worker.py                  the process that runs one submission
marking.py                 starts those processes, and outlives their hangs and crashes
sheets.py                  lays out the marks, as text or CSV
commands.py                the two commands
"""
