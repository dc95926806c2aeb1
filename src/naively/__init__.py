"""Naive Bayes for tables, text and e-mail."""

TYPE_CHECKING = False  # importing `typing` would cost the mail filter a tenth of its time
if TYPE_CHECKING:
    from naively.errors import InputError, ModelFileError, NaivelyError, Notice
    from naively.estimator import NaiveBayes, load, merge
    from naively.families import (
        Bernoulli,
        Binned,
        Categorical,
        Complement,
        Gaussian,
        Multinomial,
        Poisson,
        Presence,
        Text,
    )
    from naively.multilabel import MultiLabelNaiveBayes

__version__ = "0.1.0"
__all__ = [
    "Bernoulli",
    "Binned",
    "Categorical",
    "Complement",
    "Gaussian",
    "InputError",
    "ModelFileError",
    "MultiLabelNaiveBayes",
    "Multinomial",
    "NaiveBayes",
    "NaivelyError",
    "Notice",
    "Poisson",
    "Presence",
    "Text",
    "load",
    "merge",
]


def __getattr__(name: str) -> object:
    # Public names load on first use, lightest home first, so that `import naively` costs nothing.
    from importlib import import_module

    if name in ("dask", "plots", "sklearn"):
        return import_module(f"naively.{name}")
    if name[:1].isupper() or name in __all__:
        for home in ("errors", "families", "multilabel", "estimator"):
            module = import_module(f"naively.{home}")
            if hasattr(module, name) and name in (*__all__, *getattr(module, "__all__", ())):
                globals()[name] = getattr(module, name)
                return globals()[name]
    raise AttributeError(f"module 'naively' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
