"""The tuned default's families. Each reads one tally in several ways, and tuning gives each way a weight."""

from naively.families.blended.categories import BlendedCategories, BlendedCodes, Calendar
from naively.families.blended.numbers import BlendedNumbers
from naively.families.blended.tokens import BlendedTokens

__all__ = ["BlendedCategories", "BlendedCodes", "BlendedNumbers", "BlendedTokens", "Calendar"]
