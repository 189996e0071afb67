"""`diagnose`: why is this model not learning?

case.py      the model, some of its data, and one traced step
scores.py    each output's loss, beside that of a constant guess
trials.py    what could be learned: simple fits, and brief training
verdict.py   has it learned?
faults.py, targets.py, symptoms.py, progress.py    one test for each reason why not
search.py    the order in which they are asked
"""

from tinynet.inspection.diagnosis.report import Diagnosis, Problem
from tinynet.inspection.diagnosis.search import diagnose

__all__ = ["Diagnosis", "Problem", "diagnose"]
