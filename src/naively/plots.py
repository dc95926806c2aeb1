"""The report's pictures, as Matplotlib figures. They take what `NaiveBayes.evaluate` and `.inspect` return."""

from naively.analysis.plots import (
    calibration,
    confusion,
    effect,
    likelihoods,
    precision_and_recall,
    precision_recall_curve,
    roc,
)

__all__ = ["calibration", "confusion", "effect", "likelihoods", "precision_and_recall", "precision_recall_curve", "roc"]
