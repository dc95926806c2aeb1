"""pandas, which only the results that are frames need."""

from typing import Any

from naively.errors import missing_extra


def frame(data: Any, **labels: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise missing_extra("A data frame", "notebook") from None
    return pandas.DataFrame(data, **labels)
