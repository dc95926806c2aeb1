"""scikit-learn's Naive Bayes classes on naively's kernels. docs/scikit-learn.md lists where they differ."""

from naively.sklearn.categorical import CategoricalNB
from naively.sklearn.counts import BernoulliNB, ComplementNB, MultinomialNB
from naively.sklearn.gaussian import GaussianNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
