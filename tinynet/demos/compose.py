"""XOR is AND(OR, NAND), so three trained neurons can be wired into a network that computes it."""

from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt

import tinynet as tn
from tinynet import plot
from tinynet.demos.gates import noisy_gate, train_neuron


def run(picture: Path) -> dict[str, Any]:
    gates = {name: train_neuron(*noisy_gate(name))[0] for name in ("OR", "NAND", "AND")}
    model = tn.Sequential(tn.Concat(gates["OR"], gates["NAND"]), gates["AND"])
    x, y = noisy_gate("XOR")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 4.6), layout="constrained")
    plot.decision_regions(model, x, y, ax=left).set_title("Class 1 lies between two lines")
    left.autoscale(False)
    for name, height in (("OR", 0.25), ("NAND", 0.8)):
        (w1, w2), (b,) = gates[name][0].weight.value[:, 0], gates[name][0].bias.value
        point = -(b + w2 * height) / w1, height
        left.axline(point, slope=-w1 / w2, color="black", linewidth=1)
        left.annotate(name, point, xytext=(5, 5), textcoords="offset points")
    plot.hidden_space(model, x, y, ax=right)
    right.set(title="After the two gates, one line is enough", xlabel="OR", ylabel="NAND")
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
