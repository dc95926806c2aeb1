"""One HTML page about a model. It holds everything that it shows, runs nothing and fetches nothing."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

from naively.analysis import plots
from naively.analysis.evaluation import Evaluation
from naively.analysis.inspection import Inspection
from naively.analysis.labels.evaluation import LabelEvaluation
from naively.analysis.labels.inspection import LabelInspection
from naively.columns.reading import Kind
from naively.display import number, one_line

_MOST_PLOTS, _MOST_PAIRS, _MOST_COLUMNS, _JOINS_SHOWN = 24, 6, 200, 10
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 72rem; margin: 0 auto; padding: 1rem 1.2rem; }
h1, td, b { overflow-wrap: anywhere; } h2 { margin-top: 2.2rem; border-bottom: 1px solid #e5e7eb; }
.cards, .plots { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin: 1rem 0; }
.cards { gap: .6rem; } .cards div { flex: 1 1 auto; font-size: .85rem; background: #f3f4f6; border-radius: 8px; padding: .5rem .8rem; } .cards b { display: block; font-size: 1.4rem; }
.plots div, .scroll, article { max-width: 100%; overflow-x: auto; } img { max-width: 100%; } img.large { min-width: 60rem; }
table { border-collapse: collapse; } th, td { text-align: left; padding: .2rem .7rem .2rem 0; vertical-align: baseline; }
td { min-width: 3.5rem; } .scroll td { border-top: 1px solid #e5e7eb; min-width: 4rem; }
.scroll td:first-child { min-width: 7rem; } .scroll td:nth-child(2) { white-space: nowrap; }
article { border: 1px solid #e5e7eb; border-radius: 8px; padding: 0 1rem 1rem; margin: 1rem 0; }
"""


def _picture(figure: Any, description: str) -> str:
    from matplotlib import rc_context

    # Text is left to the browser, whose fonts cover every script.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "naively"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    size = ' class="large"' * bool(figure.get_figwidth() > 11)
    return f'<div><img{size} alt="{escape(description)}" src="data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"></div>'


def _plots(figures: Iterable[tuple[Any, str]]) -> str:
    return f'<div class="plots">{"".join(_picture(*described) for described in figures)}</div>'


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(one_line(cell, 400))}</td>" for cell in row) + "</tr>" for row in rows
    )
    return f'<div class="scroll"><table><tr>{"".join(f"<th>{name}</th>" for name in header)}</tr>{body}</table></div>'


def _cards(figures: Iterable[tuple[str, str]]) -> str:
    return (
        '<div class="cards">'
        + "".join(f"<div>{escape(name)}<b>{value}</b></div>" for name, value in figures if value)
        + "</div>"
    )


def _sections(inspection: Inspection, evaluation: Evaluation | None) -> Iterator[str]:
    if evaluation:
        yield _cards(evaluation.headlines(evaluation.to_dict()))
        drawn = plots.roc, plots.precision_recall_curve, plots.calibration, plots.precision_and_recall, plots.confusion
        yield _plots((plot(evaluation), plot.__name__.replace("_", " ")) for plot in drawn)
        yield _thresholds(evaluation)
    else:
        accuracy, baseline = inspection.estimate.values()
        yield _cards(
            [
                ("Estimated accuracy", f"{accuracy:.1%}" if accuracy else ""),
                ("Baseline (commonest class)", f"{baseline:.1%}"),
            ]
        )
    yield "<h2>Columns</h2><p>Importance is how far a column moves the log-odds of an average row.</p>"
    yield _table(*inspection.column_table(_MOST_COLUMNS))
    records = [record for record in inspection.ranked_records if record["importance"] and record["kind"] != Kind.COUNTS]
    names = [one["column"] for one in records[:_MOST_PLOTS]]
    yield _plots((plots.likelihoods(inspection, name), f"what {name} shows") for name in names)
    if joins := inspection.join_records:
        yield "<h2>Columns that matter together</h2>"
        rows = [[one["join"], f"{one['importance']:.2f}"] for one in joins[:_MOST_COLUMNS]]
        yield _table(["Join", "Importance"], rows[:_JOINS_SHOWN])
        if rest := rows[_JOINS_SHOWN:]:
            yield f"<details><summary>{len(rest)} more</summary>{_table(['Join', 'Importance'], rest)}</details>"
        if pairs := [one["join"] for one in joins if len(one["columns"]) == 2][:_MOST_PAIRS]:
            yield "<p>What a pair adds to the effects of its two columns. A grey combination was never seen.</p>"
            yield _plots((plots.effect(inspection, name), f"what {name} shows") for name in pairs)
    yield f"<details><summary>The recipe of weights</summary>{_table(*inspection.column_table(_MOST_COLUMNS, True))}</details>"
    telling = inspection.telling_by_class()
    yield "<h2>Classes, and their most telling words and values</h2>"
    yield _table(
        ["Class", "Rows", "Most telling"],
        ([r["class"], number(r["rows"]), " · ".join(telling[r["class"]])] for r in inspection.prior_records()),
    )
    yield from _mistakes(evaluation)


def _label_sections(inspection: LabelInspection, evaluation: LabelEvaluation | None) -> Iterator[str]:
    if evaluation:
        yield _cards(evaluation.headlines(evaluation.to_dict()))
        drawn = plots.precision_recall_curve, plots.calibration
        yield _plots((plot(evaluation.pooled), plot.__name__.replace("_", " ")) for plot in drawn)
        yield _thresholds(evaluation)
        bars = _picture(plots.precision_and_recall(evaluation), "precision and recall")
        yield f'<h2>Each label</h2><div class="plots">{bars}{_table(*evaluation.label_table())}</div>'
    yield "<h2>Columns</h2><p>Importance is how far a column moves an average label's log-odds.</p>"
    yield _table(*inspection.column_table(_MOST_COLUMNS))
    yield "<h2>Labels, and their most telling words and values</h2>"
    yield _table(*inspection.label_table())
    yield from _mistakes(evaluation)


def _thresholds(evaluation: Evaluation | LabelEvaluation) -> str:
    meaning, header, rows = evaluation.threshold_table()
    return f"<h2>Thresholds</h2><p>{escape(meaning)}</p>{_table(header, rows)}"


def _mistakes(evaluation: Evaluation | LabelEvaluation | None) -> Iterator[str]:
    if evaluation and evaluation.mistakes:
        yield "<h2>Most confident mistakes</h2><p>Blue is evidence for the wrong answer, and orange for the true class.</p>"
        for mistake in evaluation.mistakes:
            yield f"<article><p>Row {mistake.row} is <b>{escape(one_line(mistake.truth))}</b>.</p>{mistake.why.to_html(6, 2000)}</article>"


def report(title: str, inspection: Inspection | LabelInspection, evaluation: Any) -> str:
    """The `evaluation`, if there is one, is of the same kind of model."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    is_of_labels = isinstance(inspection, LabelInspection)
    body = "\n".join((_label_sections if is_of_labels else _sections)(inspection, evaluation))  # type: ignore[arg-type]
    return f'<!doctype html><html lang="en">{head}<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>\n{body}</html>\n'
