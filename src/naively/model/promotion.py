"""A column that first looked like a category and turns out to be text, or like numbers and turns out to be codes.

A category's tally holds each value whole, and so does a histogram of few values. They can be counted again with nothing
lost.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, frozen
from naively.columns.kinds import MOST_JUDGED, infer_kind
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source, read, spell_levels
from naively.columns.table import Name, Reading, Table
from naively.model.gaps import with_data
from naively.model.schema import Schema, plan
from naively.model.settings import Settings
from naively.scoring.term import evenly_by_weight
from naively.tallies import Counts, Histogram, Tally
from naively.tallies.tally import remainder
from naively.tuning.sample import Sample

# A value is repeated as often as it was seen, so a long one is judged by its start.
_CHARACTERS_JUDGED = 10_000
# From here up, a double has not kept every digit.
_MOST_EXACT = 2**53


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


def as_category(counted: Counting, name: Name, settings: Settings) -> Counting:
    """With this column of numbers as categories, if it is known how each of them was written."""
    schema, tallies, sample = counted
    source = Source((name,), Kind.NUMBER)
    places = [at for at, part in enumerate(schema.parts) if part.source == source]
    if not places or not isinstance(tally := tallies[places[0]], Histogram) or not tally.is_exact:
        return counted
    # A fraction, a unit or a mark for thousands may have been written in several ways.
    is_plain = schema.readings.get(name, Reading()) == Reading()
    if not is_plain or (tally.knots % 1).any() or (np.abs(tally.knots) >= _MOST_EXACT).any():
        return counted

    def as_table(numbers: Array) -> Table:
        return Table([name], len(numbers), lambda _: pa.array(numbers, from_pandas=True), categories=[name])

    weights = np.vstack([tally.table, remainder(tally.rows, tally.class_sizes())])
    keys, classes = np.nonzero(weights)
    values = as_table(np.append(tally.knots, np.nan)[keys])
    (part,), _ = plan(values, [name], replace(settings, by_column={}))
    labels = Labels(frozen(classes, np.int32), len(tally.rows), frozen(weights[keys, classes]))
    recounted = part.family.tally(read(values, *part.source), labels)
    if sample is not None and source in sample.data:
        data = dict(sample.data)
        data[part.source] = read(as_table(data.pop(source)[:, 0]), *part.source)
        sample = with_data(sample, data)
    kept = [at for at in range(len(tallies)) if at not in places]
    schema = replace(schema, parts=(*(schema.parts[at] for at in kept), part))
    return Counting(schema, [*(tallies[at] for at in kept), recounted], sample)


def are_numbers(name: Name, tallies: Sequence[Tally]) -> bool:
    """Whether the values of these tallies would pass for numbers together, with any others taken for slips."""
    values, totals = [], []
    for tally in tallies:
        if isinstance(tally, Histogram):
            values.append(spell_levels(pa.array(tally.knots)))
            totals.append(tally.table.sum(axis=1))
        elif isinstance(tally, Counts) and tally.vocabulary is not None:
            values.append(tally.vocabulary.spans.to_arrow())
            totals.append(tally.cells.key_totals)
    typical = pa.concat_arrays(values).take(evenly_by_weight(np.concatenate(totals), MOST_JUDGED))
    return infer_kind(Table([name], len(typical), lambda _: typical), name, has_family=True) is Kind.NUMBER
