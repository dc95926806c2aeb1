"""Where databases differ. Each piece of SQL is in its own dialect, with `x`, `y` and `z` for what is put into it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Database:
    """The defaults are for the untested dialects, into which SQLGlot translates them."""

    dialect: str = ""
    # A column as a double, with NULL for a gap.
    number: str = "CAST(x AS DOUBLE)"
    count: str = ""
    date: str = "CAST(TIME_TO_UNIX(x) AS DOUBLE)"
    # Whether a column is of a type that is written with needless zeros after the point.
    is_fraction: str = "1 = 0"
    # How it writes a value of another type, where the model writes it otherwise.
    spellings: dict[str, str] = field(default_factory=dict)
    # An array of the items x, as text. Without arrays, `item` cuts the z characters at place y out of the text x.
    array: str = ""
    item: str = "CAST(SUBSTRING(x, CAST(y AS INT) * z + 1, z) AS DOUBLE)"
    largest: str = "GREATEST"
    smallest: str = "LEAST"
    # Whether it needs an OFFSET to keep it from pasting a subquery's formulas into each place where they are used.
    needs_fence: bool = False
    # Whether a column of numbers or dates may hold anything else, which `number` and `date` then make NULL.
    is_untyped: bool = False
    most_columns: float = float("inf")
    longest_name: float = float("inf")


DATABASES = {
    "duckdb": Database(
        "duckdb",
        number="NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))",
        date="EPOCH(x)",
        is_fraction="TYPEOF(x) IN ('FLOAT', 'DOUBLE') OR TYPEOF(x) LIKE 'DECIMAL%'",
        array="[x]",
    ),
    "postgres": Database(
        "postgres",
        number="NULLIF(CAST(x AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
        # It casts no boolean to a double.
        count="CASE CAST(x AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN 'NaN' THEN NULL "
        "ELSE CAST(CAST(x AS TEXT) AS DOUBLE PRECISION) END",
        date="CAST(EXTRACT(EPOCH FROM x) AS DOUBLE PRECISION)",
        is_fraction="CAST(PG_TYPEOF(x) AS TEXT) = 'numeric'",
        array="{x}",
        needs_fence=True,
        most_columns=1664,
        longest_name=63,
    ),
    "sqlite": Database(
        "sqlite",
        # A cast alone would make 0 of any text, such as the empty cell of an imported CSV file.
        number="CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) END",
        # It counts whole milliseconds, which the division into days blurs.
        # To the model, 20230501 is no count of seconds, and digits as text are no Julian day.
        date="CASE WHEN TYPEOF(x) = 'text' AND x LIKE '____-%' "
        "THEN ROUND((JULIANDAY(x) - JULIANDAY('1970-01-01')) * 86400000) / 1000 "
        "WHEN CAST(x AS REAL) BETWEEN 18000101 AND 21991231 AND x % 100 BETWEEN 1 AND 31 AND x % 10000 <= 1231 "
        "THEN NULL WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) END",
        is_fraction="TYPEOF(x) = 'real'",
        spellings={"true": "1", "false": "0"},
        # It finds a place in a blob at once, but in a text by counting. A database in UTF-16 has two bytes a digit.
        item="CAST(SUBSTR(CAST(x AS BLOB), y * z * LENGTH(CAST('0' AS BLOB)) + 1, "
        "z * LENGTH(CAST('0' AS BLOB))) AS REAL)",
        largest="MAX",
        smallest="MIN",
        needs_fence=True,
        is_untyped=True,
        most_columns=2000,
    ),
}
