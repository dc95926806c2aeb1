"""A column that first looked like a category, and turns out to be text.

A category's tally holds each value whole, so it can be counted again as text with nothing lost.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from naively.arrays import frozen
from naively.columns.kinds import MOST_JUDGED, infer_kind
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.table import Table
from naively.model.schema import Schema, plan
from naively.model.settings import Settings
from naively.scoring.term import evenly_by_weight
from naively.tallies import Counts, Tally
from naively.tuning.sample import Sample

# A value is repeated as often as it was seen, so a long one is judged by its start.
_CHARACTERS_JUDGED = 10_000


class Counting(NamedTuple):
    schema: Schema
    tallies: list[Tally]
    sample: Sample | None


def as_text(counted: Counting, place: int, settings: Settings, is_sure: bool = False) -> Counting:
    """With the category at this place as text, if its values so far look like text or it `is_sure` to be."""
    schema, tallies, sample = counted
    part, tally = schema.parts[place], tallies[place]
    assert isinstance(tally, Counts) and tally.vocabulary is not None
    cells, values, name = tally.cells, tally.vocabulary.spans, part.columns[0]
    n_rows = int(np.clip(cells.counts.sum() / cells.counts.min(), len(values), MOST_JUDGED))
    starts = pc.utf8_slice_codeunits(values.to_arrow(), 0, _CHARACTERS_JUDGED)
    typical = starts.take(evenly_by_weight(cells.key_totals, n_rows))
    table = Table(schema.names, n_rows, lambda _: typical)
    if not is_sure and infer_kind(table, name, has_family=True) is not Kind.TEXT:
        return counted
    texts, _ = plan(replace(table, texts=[name]), [name], settings)
    if texts[0].kind is not Kind.TEXT:  # the user chose its family
        return counted
    labels = Labels(frozen(cells.classes), tally.n_classes, frozen(cells.counts))
    recounted = [text.family.tally(values[cells.keys], labels) for text in texts]
    if sample is not None:
        renamed = {part.source: Source(part.source.columns, Kind.TEXT)}
        sample = replace(sample, data={renamed.get(source, source): data for source, data in sample.data.items()})
    schema = replace(schema, parts=(*schema.parts[:place], *texts, *schema.parts[place + 1 :]))
    return Counting(schema, [*tallies[:place], *recounted, *tallies[place + 1 :]], sample)
