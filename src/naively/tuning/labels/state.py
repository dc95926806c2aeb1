"""What tuning decided for several labels. Log-odds are linear in it, so two are joined by taking their mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from naively.additions.label_correction import summed
from naively.arrays import Array, safe_ratio
from naively.columns.label_sets import places_among
from naively.families.family import Family
from naively.tallies import Counts
from naively.tallies.tally import moved

# The name under which the (classes, 1) biases stand among the weights.
BIASES = "biases"
# The say of a label that the rows could tell nothing about, which counts only where there is no other.
LEAST_SAY = 1e-9

# By part id: (classes, components).
Weights = Mapping[str, Array]


class _Share(NamedTuple):
    """A tuning, each of its classes' place in a mean (or -1), and their shares there."""

    tuning: "LabelTuning"
    places: Array
    shares: Array


@dataclass(frozen=True)
class LabelTuning:
    classes: Array
    # For each class, how many rows it was tuned on: those with the label or those without it, whichever are fewer.
    say: Array
    # The weights that go with the corrections, and those for the counts alone.
    corrected: Weights
    plain: Weights
    # By part id: for each label, the family of a part that is no bag of tokens, with its open options filled in.
    families: Mapping[str, Sequence[Family]]
    # What a row weighs.
    unit: float
    corrections: Mapping[str, Counts] = field(default_factory=dict)

    def uncorrected(self) -> Self:
        return replace(self, corrected=self.plain, corrections={})

    @classmethod
    def mean(cls, tunings: Sequence[Self], classes: Array) -> Self:
        """For these classes, each by the say that the tunings have in it."""
        places = [np.append(-1, places_among(one.classes, classes)) for one in tunings]
        says = [moved(one.say, own, len(classes)) for one, own in zip(tunings, places, strict=True)]
        total = np.sum(says, axis=0)
        shares = [_Share(one, own, safe_ratio(say, total)) for one, own, say in zip(tunings, places, says, strict=True)]
        return cls(
            classes,
            total,
            _mean_weights([one.corrected for one in tunings], shares),
            _mean_weights([one.plain for one in tunings], shares),
            _leading_families(shares),
            max(tunings, key=lambda one: one.say.sum()).unit,
            _mean_corrections(shares),
        )


def _mean_weights(weights: Sequence[Weights], shares: Sequence[_Share]) -> Weights:
    """A tuning that lacks a part gave it no weight."""
    mean: dict[str, Array] = {}
    for own, share in zip(weights, shares, strict=True):
        for name, table in own.items():
            mean[name] = mean.get(name, 0) + share.shares[:, None] * moved(table, share.places, len(share.shares))
    return mean


def _leading_families(shares: Sequence[_Share]) -> dict[str, list[Family]]:
    """Options cannot be averaged, so each label takes those that have the most say."""
    families = {}
    for name in {name for share in shares for name in share.tuning.families}:
        having = [share for share in shares if name in share.tuning.families]
        leaders = np.argmax([share.shares for share in having], axis=0)
        families[name] = [
            having[leader].tuning.families[name][int(np.argmax(having[leader].places[1:] == place))]
            for place, leader in enumerate(leaders[1:], 1)
        ]
    return families


def _mean_corrections(shares: Sequence[_Share]) -> dict[str, Counts]:
    terms: dict[str, list[tuple[Counts, object]]] = {}
    for tuning, places, own in shares:
        kept = np.flatnonzero(places >= 0)
        moves = scipy.sparse.csr_array((own[places[kept]], (kept, places[kept])), (len(places), len(own)))
        for name, correction in tuning.corrections.items():
            terms.setdefault(name, []).append((correction, moves))
    return {name: summed(own) for name, own in terms.items()}
