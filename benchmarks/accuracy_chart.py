"""Draw the README's chart from the means of the tables set aside, in docs/learned.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
TITLES = ["Accuracy", "Log loss (lower is better)", "R²"]


def main():
    page = (DOCS / "learned.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| set aside \| (.*) \|$", page.replace("**", ""), re.MULTILINE)
    models, *scores = zip(*(row.split(" | ") for row in rows), strict=True)

    figure = Figure(figsize=(5.6, 3.6), layout="constrained")
    for axes, title, values in zip(figure.subplots(3), TITLES, scores, strict=False):
        colors = ["#2a6fb0" if model == "vecinos" else "#999999" for model in models]
        axes.bar_label(axes.barh(models, [*map(float, values)], color=colors), values, padding=3)
        axes.set(xticks=[], xlim=(0, 1), ylim=(len(models) - 0.5, -0.5))
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold", pad=2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(DOCS / "images" / "accuracy.png", dpi=110)


if __name__ == "__main__":
    main()
