"""Pictures of a model and of its results, as Matplotlib figures."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from naively.analysis.effects import ColumnEffect
from naively.analysis.evaluation import CALIBRATION_BINS, Evaluation
from naively.analysis.inspection import Inspection
from naively.analysis.labels.evaluation import LabelEvaluation
from naively.analysis.ranking import Curves
from naively.arrays import Array, safe_ratio
from naively.columns.table import Name
from naively.display import number, one_line
from naively.errors import missing_extra
from naively.scoring.joint import TIMES

try:
    from matplotlib import figure as figures
    from matplotlib.colors import LinearSegmentedColormap
except ImportError:
    raise missing_extra("Drawing", "report") from None

_BLUE, _ORANGE = "#2563eb", "#ea580c"
_COLOURS = (_BLUE, _ORANGE, "#16a34a", "#9333ea", "#ca8a04", "#64748b")
_MOST_VALUES, _MOST_POINTS, _MOST_IN_PAIR = 15, 512, 25
# The share of the rows at each end of a number that its axis may leave out.
_TAIL = 0.005
# In inches. Two fit side by side in the report.
_WIDTH, _PAIR_WIDTH = 5.2, 5.8
# An edge sits just off the middle of two values, as 0.499987 does, and is within this share of a round number.
_OFF_MIDDLE = 3e-5
_MOST_CURVES, _MOST_NUMBERED = 100, 25
# Beyond so many characters, the labels of an axis are turned upright.
_WIDEST_TICKS = 24
# The inches of a heat map's cell, with a number in it and without.
_ROOMY_CELL, _TIGHT_CELL = 0.36, 0.15
# With room for a line that runs along an edge.
_UNIT_AXIS = (-0.02, 1.02)


class Figure(figures.Figure):
    """A Matplotlib figure that a notebook shows whether or not pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def _labels(values: Any) -> list[str]:
    # Matplotlib would read the text between two dollar signs as mathematics.
    return [one_line(value, 28).replace("$", r"\$") for value in values]


def _figure(title: str, width: float = _WIDTH, height: float = 3.8) -> tuple[Figure, Any]:
    axes = (figure := Figure(figsize=(width, height), layout="constrained")).subplots()
    axes.set_title(_labels([title])[0] if len(title) > 60 else title.replace("$", r"\$"), loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _heat_map(title: str, shares: Array, rows: Any, columns: Any, has_numbers: bool = False) -> tuple[Figure, Any]:
    step = _ROOMY_CELL if has_numbers else _TIGHT_CELL
    figure, axes = _figure(title, min(3.2 + step * shares.shape[1], 24), min(2.6 + step * shares.shape[0], 24))
    axes.imshow(shares, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    is_crowded = sum(map(len, _labels(columns))) > _WIDEST_TICKS
    if max(shares.shape) <= 120:
        axes.set_xticks(range(shares.shape[1]), _labels(columns), rotation=90 if is_crowded else 0, fontsize=8)
        axes.set_yticks(range(shares.shape[0]), _labels(rows), fontsize=8)
    return figure, axes


def confusion(evaluation: Evaluation) -> Figure:
    """Each true class's rows, shaded by the share that went to each prediction."""
    counts = evaluation.confusion
    shares = safe_ratio(counts, counts.sum(axis=1, keepdims=True))
    has_numbers = len(counts) <= _MOST_NUMBERED
    figure, axes = _heat_map("Confusion matrix", np.sqrt(shares), evaluation.classes, evaluation.classes, has_numbers)
    axes.set(xlabel="Predicted", ylabel="True")
    for row, column in np.argwhere(counts) if has_numbers else ():
        colour = "white" if shares[row, column] > 0.35 * shares.max() else "black"
        axes.text(
            column, row, number(round(counts[row, column], 2)), ha="center", va="center", color=colour, fontsize=8
        )
    return figure


def calibration(evaluation: Evaluation) -> Figure:
    """How often answers of each confidence were right. Larger dots hold more rows."""
    rows, confidence, right = evaluation.bands[:, evaluation.bands[0] > 0]
    figure, axes = _figure(f"Calibration, in {CALIBRATION_BINS} bands")
    axes.plot([0, 1], [0, 1], color="#999", linestyle="--", linewidth=1)
    axes.plot(confidence / rows, right / rows, color=_BLUE, linewidth=1)
    axes.scatter(confidence / rows, right / rows, 12 + 200 * rows / rows.max(), color=_BLUE)
    axes.set(xlabel="Confidence", ylabel="Share right")
    return figure


def precision_and_recall(evaluation: Evaluation | LabelEvaluation) -> Figure:
    """For each class, or for the 40 with the lowest recall."""
    classes = sorted(evaluation.class_records(), key=lambda one: one["recall"])[:40]
    title = "Precision and recall" + ", lowest 40" * (len(evaluation.classes) > 40)
    series = np.array([[one["precision"], one["recall"]] for one in classes])
    return _bars(title, [one["class"] for one in classes], series, ["Precision", "Recall"])


def roc(evaluation: Evaluation) -> Figure:
    """Recall against the false positive rate: of the positive class, or else of each class against the rest."""
    figure, axes = _ranking("ROC", evaluation, _roc_points, lambda curves: curves.auc)
    axes.plot([0, 1], [0, 1], color="#999", linestyle="--", linewidth=1)
    axes.set(xlabel="False positive rate", ylabel="Recall")
    return figure


def precision_recall_curve(evaluation: Evaluation) -> Figure:
    """Precision against recall: of the positive class, or else of each class against the rest."""
    figure, axes = _ranking("Precision by recall", evaluation, _steps, lambda curves: curves.average_precision)
    axes.set(xlabel="Recall", ylabel="Precision")
    return figure


def _roc_points(curves: Curves) -> Array:
    return np.array([np.append(0, curves.false_positive_rate), np.append(0, curves.recall)])


def _steps(curves: Curves) -> Array:
    """A precision holds back to the recall before it, as average precision counts it."""
    return np.array([np.append(0, curves.recall.repeat(2)[:-1]), curves.precision.repeat(2)])


def _thinned(points: Array) -> Array:
    """Those of a (2, points) line that can be told apart on the page."""
    travelled = np.abs(np.diff(points, prepend=points[:, :1])).sum(axis=0).cumsum()
    is_new = np.diff(np.floor(travelled * _MOST_POINTS), prepend=-1, append=np.inf) > 0
    return points[:, is_new[:-1] | is_new[1:]]


def _ranking(
    title: str, evaluation: Evaluation, points: Callable[[Curves], Array], area: Callable[[Curves], float]
) -> tuple[Figure, Any]:
    """The classes with the least `area` are named, and the others are grey."""
    labels = evaluation.classes if evaluation.positive is None else [evaluation.positive]
    found = ((label, evaluation.curves(label)) for label in labels)
    drawn = [(area(curves), label, _thinned(points(curves))) for label, curves in found if curves]
    drawn.sort(key=lambda one: one[0])
    named, others = drawn[: len(_COLOURS)], drawn[len(_COLOURS) : _MOST_CURVES]
    figure, axes = _figure(title + f", with the lowest {len(named)} named" * bool(others))
    for _, _, line in others:
        axes.plot(*line, color="#d1d5db", linewidth=0.6)
    lines = [axes.plot(*line, color=colour)[0] for (_, _, line), colour in zip(named, _COLOURS, strict=False)]
    names = [f"{_labels([label])[0]} ({size:.3f})" for size, label, _ in named]
    figure.legend(lines, names, loc="outside lower center", ncols=2, fontsize=8, frameon=False)
    axes.set(xlim=_UNIT_AXIS, ylim=_UNIT_AXIS)
    return figure, axes


def _bars(title: str, names: Any, table: Array, series: Any) -> Figure:
    figure, axes = _figure(title, height=1.4 + len(names) * max(0.1 * len(series), 0.22))
    thickness = 0.8 / len(series)
    bars = [
        axes.barh(np.arange(len(names)) + thickness * (at + 0.5) - 0.4, table[:, at], thickness, color=_COLOURS[at])
        for at in range(len(series))
    ]
    axes.set_yticks(range(len(names)), _labels(names), fontsize=8)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    if len(series) > 1:
        figure.legend(bars, _labels(series), loc="outside lower center", ncols=2, fontsize=8, frameon=False)
    return figure


def effect(inspection: Inspection, column: Name | Sequence[Name], term: int = 0) -> Figure:
    """The log-odds that a column's values add, as the model scores them. Its most important `term` is number 0.

    For a join, give its name or its columns. A pair is drawn as a heat map.
    """
    tables = inspection.effect_tables(column, _MOST_POINTS)
    if not tables:
        return _figure(f"{column}: no use")[0]
    is_curve = tables[term].positions is not None and len(tables[term].names) > 2
    table = tables[term] if is_curve else inspection.effect_tables(column, _MOST_VALUES)[term]
    title = f"{table.name} ({table.view})" if table.view else str(table.name)
    # With two classes, one's log-odds mirror the other's.
    strongest = np.argsort(-table.rows @ np.abs(table.log_odds), kind="stable")[: len(_COLOURS)]
    shown = np.array([1]) if len(inspection.classes) == 2 else np.sort(strongest)
    series = [inspection.classes[at] for at in shown]
    label = f"Log-odds of {_labels(series)[0]}" if len(series) == 1 else "Log-odds against the other classes"
    if table.grid:
        return _pair(
            title,
            *table.grid[:2],
            table.grid[2][..., strongest[0] if len(series) > 1 else 1],
            inspection.classes[strongest[0] if len(series) > 1 else 1],
        )
    if is_curve:
        return _curves(title, table, shown, series, label)
    figure = _bars(title, table.names, table.log_odds[:, shown], series)
    figure.axes[0].set_xlabel(label)
    figure.axes[0].axvline(0, color="#999", linewidth=1)
    return figure


def _brief(name: str) -> str:
    """The name of a range, short enough for an axis."""

    def rounded(edge: re.Match[str]) -> str:
        near = float(f"{float(edge[0]):.4g}")
        return number(near) if abs(near - float(edge[0])) <= _OFF_MIDDLE * near else edge[0]

    is_range = re.fullmatch(r"(under )?[-\d.]+( to under [-\d.]+| and over)?", name) and " " in name
    return re.sub(r"\d+\.\d+", rounded, name).replace(" to under ", " to ") if is_range else name


def _pair(title: str, rows: list[str], columns: list[str], log_odds: Array, label: Any) -> Figure:
    """Of the values that were seen with the most others. A combination that was never seen is grey."""
    down, across = (np.sort(np.argsort(np.isnan(log_odds).sum(axis), kind="stable")[:_MOST_IN_PAIR]) for axis in (1, 0))
    shown = log_odds[np.ix_(down, across)]
    figure, axes = _heat_map(title, shown, [_brief(rows[at]) for at in down], [_brief(columns[at]) for at in across])
    image, reach = axes.images[0], np.nanmax(np.abs(shown), initial=0) or 1
    image.set(
        cmap=LinearSegmentedColormap.from_list("", [_ORANGE, "white", _BLUE]).with_extremes(bad="#e5e7eb"),
        clim=(-reach, reach),
    )
    figure.set_figwidth(_PAIR_WIDTH)
    # Over the axes, a long title would run off the figure.
    figure.suptitle(axes.get_title("left"), x=0, ha="left")
    axes.set_title("", loc="left")
    figure.colorbar(image, label=f"Log-odds of {_labels([label])[0]}")
    names = _labels(title.split(TIMES, 1))
    axes.set(ylabel=names[0], xlabel=names[1])
    return figure


def _curves(title: str, table: ColumnEffect, shown: Array, series: list[Any], label: str) -> Figure:
    assert table.positions is not None
    figure, axes = _figure(title)
    is_gap = np.isnan(table.positions)
    reached = np.cumsum(table.rows * ~is_gap) / table.rows[~is_gap].sum()
    is_drawn = ~is_gap & (reached > _TAIL) & (np.append(0, reached[:-1]) < 1 - _TAIL)
    values = table.positions[is_drawn].astype("datetime64[s]") if table.is_date else table.positions[is_drawn]
    lines = []
    for log_odds, colour in zip(table.log_odds.T[shown], _COLOURS, strict=False):
        lines += axes.plot(values, log_odds[is_drawn], color=colour, drawstyle="steps-mid")
        for of_gap in log_odds[is_gap]:
            axes.axhline(of_gap, color=colour, linestyle=":", linewidth=1)
    axes.axhline(0, color="#999", linewidth=1)
    axes.set(xlabel="Value" + "; dotted: missing" * bool(is_gap.any()), ylabel=label)
    axes.tick_params("x", labelrotation=30 * table.is_date)
    if len(series) > 1:
        axes.legend(lines, _labels(series), fontsize=8, frameon=False)
    return figure


def likelihoods(inspection: Inspection, column: Name) -> Figure:
    """A textbook model's P(value | class) in a column. A tuned model scores by the `effect`, so that is drawn."""
    if inspection.is_tuned:
        # A text's words can be read, where its runs of characters cannot.
        views = [table.view for table in inspection.effect_tables(column, _MOST_VALUES)]
        return effect(inspection, column, views.index("words") if "words" in views else 0)
    names, table, is_gaussian = inspection.likelihood_table(column, _MOST_VALUES)
    if is_gaussian and table[1].all():
        grid = np.linspace((table[0] - 3 * table[1]).min(), (table[0] + 3 * table[1]).max(), 200)
        figure, axes = _figure(f"{column}: density by class")
        curves = axes.plot(
            grid, np.exp(-0.5 * ((grid[:, None] - table[0]) / table[1]) ** 2) / table[1] / np.sqrt(2 * np.pi)
        )
        if len(curves) <= 10:
            axes.legend(curves, _labels(inspection.classes), fontsize=8, frameon=False)
        return figure
    if len(inspection.classes) <= len(_COLOURS) or not names:
        return _bars(
            f"{column}: likelihood by class", names, table[:, : len(_COLOURS)], inspection.classes[: len(_COLOURS)]
        )
    return _heat_map(f"{column}: likelihood by class", table, names, inspection.classes)[0]
