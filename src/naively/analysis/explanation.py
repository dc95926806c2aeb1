"""Why a model gave an answer. A model is a sum, so the reasons are exact."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.cells import spell
from naively.columns.table import Name, Table, fold_name
from naively.display import number, one_line, text_table
from naively.errors import InputError, suggest
from naively.scoring.predictor import Predictor
from naively.scoring.table import MISSING
from naively.scoring.term import RowEvidence
from naively.scoring.token_weights import ZEROS
from naively.scoring.words import Words

PRIOR = "(prior)"
_HALF_BAR = 12
_ROUNDING = 1e-12
# A word is shaded if it has this share of the strongest one's evidence, which gets the darkest shade.
_FAINTEST, _DARKEST = 0.03, 0.55
_FOR, _AGAINST = "37,99,235", "234,88,12"  # blue and orange, which colour-blind readers can tell apart


@dataclass(frozen=True)
class Evidence:
    """One item of an explanation.

    Attributes
    ----------
    column : str or int
        Or the name of a join, such as "tenure × Contract".
    value : the cell, or a word of it, or a join's cells in a string; None for the prior, and where a gap is evidence
    log_odds : float
        How far it moves the log-odds towards the prediction.
    """

    column: Name
    value: Any
    log_odds: float
    _joined: tuple[Name, ...] = field(default=(), repr=False)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The input columns behind it."""
        return () if self.column in (PRIOR, ZEROS) else self._joined or (self.column,)

    def to_dict(self) -> dict[str, Any]:
        """As plain values. A join also lists its `columns`."""
        item = {"column": self.column, "value": self.value, "log_odds": self.log_odds}
        return item | {"columns": list(self.columns)} if len(self.columns) > 1 else item


@dataclass(frozen=True)
class ScoredRows:
    """What the explanations of some rows share."""

    predictor: Predictor
    data: list[Any]
    classes: list[Any]
    log_chances: Array


class Explanation:
    """Why one row got its answer.

    Attributes
    ----------
    prediction, runner_up : the class that was chosen, and the one that it is compared with
    """

    def __init__(self, batch: ScoredRows, row: int, chosen: int, other: int) -> None:
        self._batch, self._row, self._chosen, self._other = batch, row, chosen, other
        self.prediction = batch.classes[chosen]
        self.runner_up = None if other == chosen else batch.classes[other]

    @property
    def probability(self) -> float:
        """Of the prediction."""
        return float(np.exp(self._batch.log_chances[self._row, self._chosen]))

    @property
    def log_odds(self) -> float:
        """The natural logarithm of P(prediction) / P(runner_up)."""
        chances = self._batch.log_chances[self._row]
        return float(chances[self._chosen] - chances[self._other])

    @property
    def expected_costs(self) -> dict[Any, float] | None:
        """Of answering with each class, if the model has costs."""
        if (costs := self._batch.predictor.costs) is None:
            return None
        return dict(
            zip(self._batch.classes, (np.exp(self._batch.log_chances[self._row]) @ costs).tolist(), strict=True)
        )

    @cached_property
    def _collected(self) -> tuple[list[Evidence], RowEvidence]:
        predictor, contrast = self._batch.predictor, np.zeros(len(self._batch.classes))
        contrast[self._chosen] += 1
        contrast[self._other] -= 1
        found, scores = RowEvidence(self._row, contrast), np.zeros((1, len(contrast)))
        for term, data in zip(predictor.terms, self._batch.data, strict=True):
            term.explain(data, found)
            if not scores.any():
                term.add_scores(data, slice(self._row, self._row + 1), scores)
        prior = predictor.intercept if scores.any() else predictor.log_prior
        items = [Evidence(PRIOR, None, float(prior[self._chosen] - prior[self._other] + found.baseline))]
        for (column, value), log_odds in found.by_value.items():
            if value is not None or abs(log_odds) > _ROUNDING:
                joined = found.behind.get(column, ())
                items.append(Evidence(column, value, float(log_odds), joined if len(joined) > 1 else ()))
        for column, words in found.texts.items():
            items += [Evidence(column, word, log_odds) for word, log_odds in words.evidence.items() if log_odds]
        return sorted(items, key=lambda item: -abs(item.log_odds)), found

    @property
    def evidence(self) -> list[Evidence]:
        """Strongest first. The prior is one of them, and they sum to `log_odds`.

        In a tuned model the prior is the average training row, and a value's evidence is what sets it apart from that.
        """
        return self._collected[0]

    def strongest(self, top: int) -> list[Evidence]:
        """The first `top` items, and the rest as one."""
        if len(rest := self.evidence[top:]) < 2:
            return self.evidence
        return [*self.evidence[:top], Evidence(f"({len(rest):,} more)", "", sum(item.log_odds for item in rest))]

    def reasons(self, top: int) -> str:
        """The `top` values that speak most for the prediction, in a line.

        A tuned model gives no value as a reason that nearly all training rows have.
        """
        no_reasons = {PRIOR, *self._collected[1].commonplace}
        items = [item for item in self.evidence if item.log_odds > 0 and item.column not in no_reasons][:top]
        return "; ".join(f"{item.column}: {_shown(item)} ({item.log_odds:+.2f})" for item in items)

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        answer = {name: getattr(self, name) for name in ("prediction", "runner_up", "probability", "log_odds")}
        if costs := self.expected_costs:
            answer["expected_costs"] = {str(spell(label)): cost for label, cost in costs.items()}
        return answer | {"evidence": [item.to_dict() for item in self.evidence]}

    def _headline(self) -> str:
        answer = f"{one_line(self.prediction)} ({self.probability:.1%})"
        if self.runner_up is None:
            return f"{answer}, the only class"
        headline = f"{answer} against {one_line(self.runner_up)}: log-odds {self.log_odds:+.2f}"
        if costs := self.expected_costs:
            mine, other = costs[self.prediction], costs[self.runner_up]
            headline += f". Chosen by expected cost: {mine:.3g}, against {other:.3g} for {one_line(self.runner_up)}"
        return headline

    def _bars(self, top: int) -> list[tuple[Name, str, float, float]]:
        items = self.strongest(top)
        longest = max((abs(item.log_odds) for item in items if np.isfinite(item.log_odds)), default=0) or 1
        return [(item.column, _shown(item), item.log_odds, min(abs(item.log_odds) / longest, 1)) for item in items]

    def to_text(self, top: int = 10, colour: bool = False) -> str:
        """The `top` items as signed bars, in a terminal's `colour` if asked."""
        bars = self._bars(top)
        lines = text_table([column, value, f"{log_odds:+.2f}"] for column, value, log_odds, _ in bars)
        for place, (_, _, log_odds, length) in enumerate(bars):
            bar = "█" * round(length * _HALF_BAR)
            space = " " * (_HALF_BAR - len(bar) * (log_odds < 0))
            bar = f"\x1b[{34 if log_odds > 0 else 33}m{bar}\x1b[0m" if colour else bar
            lines[place] = f"  {lines[place]} {space}" + (f"{bar}│" if log_odds < 0 else f"│{bar}")
        return "\n".join([self._headline(), *lines])

    def to_html(self, top: int = 10, most_characters: int = 20_000) -> str:
        """The first `most_characters` of each text with its words highlighted, and the `top` items as bars."""
        texts = [_highlighted(name, words, most_characters) for name, words in self._collected[1].texts.items()]
        rows = []
        for column, value, log_odds, length in self._bars(top):
            place = f"margin-left:{6 - 6 * length * (log_odds < 0):.2f}em;width:{6 * length:.2f}em;height:.8em"
            bar = f'<div style="{place};background:rgb({_FOR if log_odds > 0 else _AGAINST})"></div>'
            cells = "".join(f'<td style="text-align:left">{escape(one_line(cell))}</td>' for cell in (column, value))
            rows.append(
                f'<tr>{cells}<td style="text-align:right">{log_odds:+.2f}</td><td style="width:12em">{bar}</td></tr>'
            )
        return f"<div><p><b>{escape(self._headline())}</b></p>{''.join(texts)}<table>{''.join(rows)}</table></div>"

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def _shown(item: Evidence) -> str:
    if item.value is None:
        return "" if item.column == PRIOR else MISSING
    return number(item.value) if isinstance(item.value, float) else str(item.value)


def _highlighted(name: Name, words: Words, most_characters: int) -> str:
    strongest, pieces, done = np.abs(words.credits).max(initial=1e-12), [], 0
    for (start, stop), credit in zip(words.places, words.credits.tolist(), strict=True):
        if abs(credit) > _FAINTEST * strongest and stop <= most_characters:
            shade = f"rgba({_FOR if credit > 0 else _AGAINST},{_DARKEST * abs(credit) / strongest:.2f})"
            word = escape(words.text[start:stop])
            pieces += [
                escape(words.text[done:start]),
                f'<span style="background:{shade}" title="{credit:+.2f}">{word}</span>',
            ]
            done = stop
    rest = escape(words.text[done:most_characters]) + "…" * (len(words.text) > most_characters)
    label = f"<i>{escape(name)}:</i> " if isinstance(name, str) else ""
    return f'<p style="white-space:pre-wrap;overflow-wrap:anywhere">{label}{"".join(pieces)}{rest}</p>'


def class_place(label: Any, classes: Array) -> int:
    """Of a class that a user names: as it is spelled, or else in another letter case."""
    for form in (spell, fold_name):
        if form(label) in (names := [form(known) for known in classes]):
            return names.index(form(label))
    raise InputError(f'The model has no class "{label}". {suggest(label, list(map(spell, classes)))}')


def contrasted(log_chances: Array, chosen: Array, preferred: int | None = None) -> Array:
    """The class that each row's chosen one is compared with: the preferred one, or else the likeliest other."""
    others = np.maximum(log_chances, np.finfo(float).min)
    if preferred is not None:
        others[:, preferred] = np.inf
    others[np.arange(len(chosen)), chosen] = -np.inf
    places: Array = others.argmax(axis=1)
    return places


def explain(predictor: Predictor, table: Table, against: Any = None, chosen: Array | None = None) -> list[Explanation]:
    """Each row's answer against the runner-up; or against a named class, unless that is the answer itself.

    `chosen` has the places of the answers, if they are not the predictor's own.
    """
    data = predictor.read(table, is_kept=True)
    log_chances = predictor.log_probabilities(table)
    chosen = predictor.decide(np.exp(log_chances)) if chosen is None else chosen
    others = contrasted(log_chances, chosen, None if against is None else class_place(against, predictor.classes))
    batch = ScoredRows(predictor, data, predictor.classes.tolist(), log_chances)
    return [
        Explanation(batch, row, *pair) for row, pair in enumerate(zip(chosen.tolist(), others.tolist(), strict=True))
    ]
