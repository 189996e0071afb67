"""XOR is AND(OR, NAND), so three trained neurons can be wired into a network that computes it."""

from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import plot
from tinynet.course.demos.gates import noisy_gate, train_neuron


def run(picture: Path) -> dict[str, Any]:
    gates = {name: train_neuron(*noisy_gate(name))[0] for name in ("OR", "NAND", "AND")}
    model = tn.Sequential(tn.Concat(gates["OR"], gates["NAND"]), gates["AND"])
    x, y = noisy_gate("XOR")

    figure, (above, below) = plt.subplots(2, 2, figsize=(9, 8.6), layout="constrained")
    for step, (name, ax) in enumerate(zip(("OR", "NAND"), above), 1):
        plot.decision_regions(gates[name], *noisy_gate(name), ax=ax)
        ax.set_title(f"{step}. One neuron computes {name}")
    plot.hidden_space(model, x, y, ax=below[0])
    below[0].set(title="3. A third takes the AND of their outputs", xlabel="OR", ylabel="NAND")
    plot.decision_regions(model, x, y, ax=below[1]).set_title("4. Where both say 1 is XOR")
    figure.savefig(picture)
    plt.close(figure)

    def output_ranges(stage: str) -> list[tuple[float, float]]:
        outputs = model.predict(x[150:])[:, 0]
        ranges = [(outputs[y[150:] == c].min(), outputs[y[150:] == c].max()) for c in (0, 1)]
        print(f"{stage:12}", *(f"  {low:.3f} to {high:.3f}" for low, high in ranges))
        return ranges

    print("Test outputs   class 0          class 1")
    wired = output_ranges("as wired")
    optimizer = tn.SGD(model.parameters(), lr=0.5)
    tn.fit(model, x[:150], y[:150], loss=tn.BCE(), optimizer=optimizer, epochs=5000)
    tuned = output_ranges("fine-tuned")
    print("\nThe wiring computes XOR without ever training on it. Backprop through all three")
    print("gates together then sharpens the answers.")
    return {"wired": wired, "tuned": tuned}
