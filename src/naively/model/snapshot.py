"""A model as it stood at one moment. Readers use it while the model goes on learning."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import Array
from naively.columns.header import Header
from naively.columns.reading import Source
from naively.families.family import Family
from naively.model.schema import Schema
from naively.model.settings import Settings
from naively.scoring.predictor import Predictor
from naively.scoring.purifying import purified
from naively.scoring.term import Term
from naively.tallies import Counts, Tally
from naively.tuning.state import Choice, Tuning


@dataclass(frozen=True)
class Learned:
    """One part: its family as tuned, its weights, and its tally, from which it can show its working."""

    source: Source
    family: Family
    weights: Array
    tally: Any

    def term(self, is_centred: bool) -> Term:
        family = self.family
        counts_for = family.name if family.takes_only_counts(self.source.kind) else ""
        term = family.term(self.tally, self.source, self.weights)
        return replace(term, view=family.view, counts_for=counts_for, is_centred=is_centred)


class Snapshot:
    """`used` are the `parts` that have any weight or are joined, in the order of the predictor's first terms."""

    def __init__(
        self,
        settings: Settings,
        schema: Schema,
        classes: Array,
        class_weights: Array,
        tallies: list[Tally],
        tuning: Tuning | None,
    ) -> None:
        self.settings, self.class_weights, self.tuning = settings, class_weights, tuning
        choices = tuning.choices if tuning else [Choice(part.family, np.ones(part.n_weights)) for part in schema.parts]
        sources = [Source((schema.title,), part.kind) if schema.title else part.source for part in schema.parts]
        self.parts = [
            Learned(source, choice.family, choice.weights, tally.snapshot())
            for source, choice, tally in zip(sources, choices, tallies, strict=True)
        ]
        added = tuning.added_terms() if tuning else []
        joined = {source for term in added for source in term.inputs}
        self.used = [part for part in self.parts if part.weights.any() or part.source in joined]
        work = sum(len(part.tally.cells.counts) for part in self.used if isinstance(part.tally, Counts))
        terms = threads.run(lambda part: part.term(is_centred=tuning is not None), self.used, work)
        for term in added:
            terms.append(replace(term, source=Source((schema.title,), term.source.kind)) if schema.title else term)
        log_prior = settings.log_prior(classes, class_weights)
        intercept = log_prior + tuning.biases if tuning else log_prior
        header = Header(schema.names, schema.set_aside, schema.title, readings=schema.readings)
        self.predictor = Predictor(
            header, classes, log_prior, intercept, purified(terms), settings.cost_matrix(classes)
        )
