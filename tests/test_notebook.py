"""What a notebook shows, and the progress bar where there is no notebook."""

import base64
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers import network, train

TRAIN = """
import tinynet as tn
x, y = tn.datasets.gate("xor")
model = tn.mlp([2, 3, 1], output=tn.Sigmoid, rng=0)
optimizer = tn.SGD(model.parameters(), 1)
history = tn.fit(model, x, y, loss=tn.BCE(), optimizer=optimizer, epochs=3000, progress=True)
"""
CELLS = [
    TRAIN,
    "tn.plot.animation({0: tn.mlp([2, 1], rng=0), 3000: model}, x, y)",
    "kept = tn.plot.animation({0: model}, x, y)",
    "from matplotlib import pyplot\ntn.plot.animation({0: model}, x, y, ax=pyplot.subplots()[1])",
    "tn.explain(model, x, y, loss=tn.BCE())",
    "tn.plot.backprop(model, x, y, loss=tn.BCE());",
]


def test_each_cell_of_a_notebook_shows_one_thing(monkeypatch):
    nbclient, nbformat, _ = map(pytest.importorskip, ["nbclient", "nbformat", "ipykernel"])
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.execute(notebook, cwd=Path(__file__).parent.parent, timeout=120)
    (bar,), (film,), nothing, (on_axes,), (table,), (picture,) = (c.outputs for c in notebook.cells)

    assert "3000/3000" in bar.data["text/plain"] and bar.data["text/plain"].isprintable()
    assert not nothing and "<table" in table.data["text/html"] and "image/png" in picture.data
    for output, frames in ((film, 2), (on_axes, 1)):
        gif = output.data["text/html"].split('"')[1].removeprefix("data:image/gif;base64,")
        assert Image.open(io.BytesIO(base64.b64decode(gif))).n_frames == frames


@pytest.mark.parametrize(
    ("setting", "shown"),
    [({"TQDM_DISABLE": "1"}, set()), ({"TQDM_BAR_FORMAT": "of{total}"}, {b"of3000"})],
)
def test_the_bar_obeys_tqdms_settings(setting, shown):
    environment = os.environ | setting
    run = subprocess.run([sys.executable, "-c", TRAIN], env=environment, capture_output=True)
    assert run.returncode == 0 and set(run.stderr.split()) == shown


def test_the_bar_needs_no_stderr(monkeypatch):
    closed = io.StringIO()
    closed.close()
    for stream in (None, closed):
        monkeypatch.setattr(sys, "stderr", stream)
        assert len(train(network(), progress=True).loss) == 5
