"""A family is frozen settings. It makes a tally from a column, and a term from a tally."""

from naively.families.bernoulli import Bernoulli, Presence
from naively.families.binned import Binned
from naively.families.blended.tokens import Text
from naively.families.categorical import Categorical
from naively.families.gaussian import Gaussian
from naively.families.multinomial import Complement, Multinomial
from naively.families.poisson import Poisson

# The one list of the families that users can name.
__all__ = ["Bernoulli", "Binned", "Categorical", "Complement", "Gaussian", "Multinomial", "Poisson", "Presence", "Text"]
