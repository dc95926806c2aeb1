"""What the counting families share: turning counts into smoothed fractions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.errors import InputError
from naively.families.family import Family, check_amount
from naively.families.working import VANISHING, Counted
from naively.scoring.bag_weights import BagWeights


@dataclass(frozen=True, kw_only=True, repr=False)
class Smoothed(Family):
    """
    alpha: added to every count. 1 is Laplace's rule, and 0 is no smoothing.
    m, prior: the m-estimate, (count + m * prior) / (total + m). The prior is "uniform", "overall" (a value's
        frequency over all classes), one probability for every value, or a mapping from values to probabilities.
    """

    alpha: float | None = None
    m: float | None = None
    prior: str | float | Mapping[Any, float] = "uniform"

    # Whether a key is a yes-or-no question asked of each row, and not one of many outcomes.
    is_binary: ClassVar[bool] = False
    # -1 where the fraction measures evidence against the class.
    sign: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        for option in ("alpha", "m"):
            if getattr(self, option) is not None:
                object.__setattr__(self, option, check_amount(option, getattr(self, option)))
        if self.alpha is not None and self.m is not None:
            raise InputError("alpha and m are two ways to smooth. Give one of them.")
        if self.m is None and self.prior != "uniform":
            raise InputError("prior belongs to the m-estimate. Give m too: how many rows the prior is worth.")
        if self.prior in ("uniform", "overall"):
            return
        shares: Any = list(self.prior.values()) if isinstance(self.prior, Mapping) else [self.prior]
        if not all(isinstance(share, float | int) and 0 < share < 1 for share in shares):
            raise InputError(f'prior is {self.prior!r}. Give "uniform", "overall", or probabilities between 0 and 1.')
        if not self.is_binary and sum(shares) > 1 + 1e-6:
            raise InputError(f"The probabilities in prior add up to {sum(shares):g}. They can be 1 at most.")

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha) if self.alpha is None and self.m is None else self

    def pseudo_of(self, counted: Counted) -> Any:
        """What smoothing adds to the count of each key."""
        if self.m is None:
            return max(1.0 if self.alpha is None else self.alpha, VANISHING)
        if counted.given is not None:
            shares: Any = counted.given
        elif self.prior == "overall":
            everything = counted.rows.sum() if self.is_binary else counted.cells.counts.sum()
            shares = np.clip(safe_ratio(counted.cells.key_totals, everything), 1e-12, 1 - 1e-12 * self.is_binary)
        else:
            shares = 1 / self._outcomes(counted.known.sum()) if self.prior == "uniform" else self.prior
        return max(self.m, VANISHING) * shares

    def pseudo_total(self, n_known: Any) -> Any:
        """What smoothing adds to each denominator."""
        if self.m is None:
            return max(1.0 if self.alpha is None else self.alpha, VANISHING) * self._outcomes(n_known)
        return max(self.m, VANISHING)

    def _outcomes(self, n_known: Any) -> Any:
        return 2 if self.is_binary else np.maximum(n_known, 1)

    def numerator(self, counts: Any, key_totals: Any) -> Any:
        """The top of a key's fraction in a class, before smoothing."""
        return counts

    def denominator(self, class_totals: Array, class_rows: Array) -> Array:
        """The bottom of each class's fractions, before smoothing. Classes run along the last axis."""
        return class_rows if self.is_binary else class_totals

    def cell_weights(self, counts: Array, key_totals: Array, pseudo: Any) -> Array:
        """How much more a key says for a class than it would with a count of zero there."""
        ratio = (self.numerator(counts, key_totals) + pseudo) / (self.numerator(0.0, key_totals) + pseudo)
        weights: Array = np.log(ratio, out=ratio)
        return weights if self.sign > 0 else -weights

    def baseline(self, class_totals: Array, class_rows: Array, n_known: Any) -> Array:
        """What any known key says for each class through the denominator."""
        weights: Array = -self.sign * np.log(self.denominator(class_totals, class_rows) + self.pseudo_total(n_known))
        return weights

    def weights(self, counted: Counted) -> BagWeights:
        cells, pseudo = counted.cells, self.pseudo_of(counted)
        key_totals = cells.key_totals[cells.keys] if self.sign < 0 else cells.counts
        weights = self.cell_weights(cells.counts, key_totals, pseudo[cells.keys] if np.ndim(pseudo) else pseudo)
        baseline = self.baseline(counted.class_totals, counted.rows, int(counted.known.sum()))
        return BagWeights.of(cells.indptr, cells.classes, weights, counted.known, baseline)

    def given_priors(self, keys: Array, known: Array) -> Array:
        """Each key's prior from the mapping, whose values are at `keys`. The other keys share what is left."""
        assert isinstance(self.prior, Mapping)
        listed = np.array(list(self.prior.values()), np.float64)
        others = int(known.sum() - known[keys[keys >= 0]].sum())
        left = 0.5 if self.is_binary else (1 - listed.sum()) / max(others, 1)
        if others and left < 1e-9:
            raise InputError("The data has values that prior does not list. List them, or leave them some probability.")
        shares = np.full(len(known), max(left, 1e-9))
        shares[keys[keys >= 0]] = listed[keys >= 0]
        return shares
