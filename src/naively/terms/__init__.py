"""Weights derived from a tally. Four shapes serve every family: a lookup, stairs, a curve and a bag."""

from naively.terms.bag import BagTerm, BagWeights
from naively.terms.curve import Curve
from naively.terms.lookup import Lookup
from naively.terms.stairs import Stairs
from naively.terms.term import Term

__all__ = ["BagTerm", "BagWeights", "Curve", "Lookup", "Stairs", "Term"]
