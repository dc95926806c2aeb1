"""No model is final."""

from naively.revising.forgetting import forget
from naively.revising.merging import merge

__all__ = ["forget", "merge"]
