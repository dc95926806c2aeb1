"""What was seen, with no smoothing in it. Every tally adds and subtracts."""

from naively.tallies.counts import Counts
from naively.tallies.histogram import Histogram
from naively.tallies.moments import Moments
from naively.tallies.tally import CannotForget, Tally

__all__ = ["CannotForget", "Counts", "Histogram", "Moments", "Tally"]
