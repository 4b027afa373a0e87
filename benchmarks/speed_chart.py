"""Draw the README's chart from the ratios in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
JOBS = {
    "S8": "Search sparse text",
    "S1": "Search Fashion-MNIST, 60,000 × 784",
    "S4": "Search 1,000,000 points in 3-D",
    "S2": "Search Gaussian rows, 200,000 × 128",
    "E1": "Search sentence embeddings",
    "M1-heom": "Search numbers and categories",
    "K1": "k-means on Fashion-MNIST",
    "G1": "Neighbour graph of Fashion-MNIST",
    "G2": "Neighbour graph of embeddings",
}


def main():
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    results = []
    for name, job in JOBS.items():
        row = re.search(rf"^\| {name} \|.*\| [\d.]+ ([^|]+) \| \*\*([\d.]+)×", page, re.MULTILINE)
        results.append((float(row[2]), job, row[1]))
    ratios, jobs, peers = zip(*sorted(results), strict=True)

    figure = Figure(figsize=(6.8, 4.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(jobs, ratios, color=["#2a6fb0" if r >= 1 else "#999999" for r in ratios])
    labels = [f"{ratio}× {peer}" for ratio, peer in zip(ratios, peers, strict=True)]
    axes.bar_label(bars, labels, padding=5, bbox={"color": "white", "pad": 1})
    axes.axvline(1, color="black", linewidth=0.6, zorder=0)
    axes.set(xlim=(0, 1.55 * max(ratios)), xlabel="Speed as a multiple of the fastest peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
