"""Formats that show in a file's first bytes, and what to do about those that are not read."""

import re
from enum import StrEnum
from typing import NamedTuple

from naively.errors import InputError

# Every signature lies within this many bytes of the start.
START_BYTES = 8192


class Binary(StrEnum):
    """Formats whose cells have types of their own."""

    PARQUET = "Parquet"
    FEATHER = "Feather"
    OLD_FEATHER = "Feather 1"
    ARROW_STREAM = "an Arrow stream"
    SQLITE = "SQLite"


# Each asks for a byte that text lacks, since a header may well start with PAR1 or FEA1.
_BINARIES = {
    Binary.PARQUET: rb"PAR1[^\t\n\r -~]",
    Binary.FEATHER: rb"ARROW1\0\0",
    Binary.OLD_FEATHER: rb"FEA1.*\0",
    Binary.ARROW_STREAM: rb"\xff\xff\xff\xff...\0",
    Binary.SQLITE: rb"SQLite format 3\0",
}


class Foreign(NamedTuple):
    name: str
    signature: bytes
    cure: str


def _by_pandas(reader: str) -> str:
    return f'Save it as CSV or Parquet, as with pandas.{reader}(FILE).to_parquet("data.parquet").'


_EXPORT = "Export the table as CSV from the program that wrote it."
_DOWNLOAD = "Download the data as CSV or Excel instead."
_UNPACK = "Unpack it, and name the files or the folder within."
_FOREIGN_TABLES = (
    Foreign("a Stata file", rb"<stata_dta>|[\x66-\x73][\0-\x02]\x01\0", _by_pandas("read_stata")),
    Foreign("an SPSS file", rb"\$FL[23]@\(#\)", _by_pandas("read_spss")),
    Foreign("an SPSS portable file", rb".{0,200}SPSS PORT FILE.{0,600}SPSSPORT", "Export it as CSV from SPSS or PSPP."),
    Foreign("a SAS file", rb"\0{12}\xc2\xea\x81\x60", _by_pandas("read_sas")),
    Foreign("a SAS transport file", rb"HEADER RECORD\*{7}LIB", _by_pandas("read_sas")),
    Foreign("an R data file", rb"RD[ABX][23]\n|X\n\0\0\0", "Load it in R, and save the table with write.csv."),
    Foreign("an ORC file", rb"ORC.*\0", _by_pandas("read_orc")),
    Foreign("an Avro file", rb"Obj\x01", "Save it as CSV or Parquet, as Polars can after polars.read_avro(FILE)."),
    Foreign("a DuckDB database", rb".{8}DUCK.*\0", "In DuckDB, run: COPY your_table TO 'data.parquet'"),
    Foreign("an Access database", rb"\0\x01\0\0Standard (Jet|ACE) DB", _EXPORT),
)
_FOREIGN_BINARIES = (
    *_FOREIGN_TABLES,
    Foreign("an HDF5 file", rb"\x89HDF\r\n", _by_pandas("read_hdf")),
    Foreign("a MATLAB file", rb"MATLAB \d\.\d MAT-file", "Load it in MATLAB, and save the table with writetable."),
    Foreign("a NumPy array", rb"\x93NUMPY", "In Python, give numpy.load(FILE) to NaiveBayes.fit."),
    Foreign("a Python pickle", rb"\x80[\x02\x03][c\]}(]|\x80[\x04\x05]\x95", f"Opening one can run code. {_EXPORT}"),
    Foreign("a PDF document", rb"%PDF-\d", _DOWNLOAD),
    Foreign("a tar archive", rb".{257}ustar(\0|  \0)", _UNPACK),
    Foreign("a 7-Zip archive", rb"7z\xbc\xaf\x27\x1c", _UNPACK),
    Foreign("a RAR archive", rb"Rar!\x1a\x07", _UNPACK),
    Foreign("compressed with LZ4", rb"\x04\x22\x4d\x18", "Unpack it with lz4 -d."),
    Foreign("a Git LFS pointer", rb"version https://git-lfs\.", "Fetch the file itself with git lfs pull."),
)
_TEXT_START = rb"(?i)(\xef\xbb\xbf)?\s*"
_FOREIGN_TEXTS = (
    Foreign("an OFX statement", _TEXT_START + rb"(OFXHEADER:|<OFX>|<\?xml[^>]*>\s*<\?OFX)", _DOWNLOAD),
    Foreign("a QIF statement", _TEXT_START + rb"!(Type:|Account\s*\n|Option:)", _DOWNLOAD),
    Foreign(
        "an HTML page",
        _TEXT_START + rb"<(!DOCTYPE html|html|table)[\s>]",
        "If it shows a table, open it in a spreadsheet program and save it as CSV.",
    ),
    Foreign("XML", _TEXT_START + rb"<\?xml\s", _by_pandas("read_xml")),
)


def binary_format(start: bytes) -> Binary | None:
    return next((kind for kind, signature in _BINARIES.items() if re.match(signature, start, re.DOTALL)), None)


def is_binary_table(start: bytes) -> bool:
    """Whether it is a table by its content, even one that is not read."""
    return bool(binary_format(start)) or any(re.match(kind.signature, start, re.DOTALL) for kind in _FOREIGN_TABLES)


def refuse_foreign(start: bytes, may_be_any_text: bool) -> None:
    """Markup is let through where the user's own texts might start with it."""
    for kind in _FOREIGN_BINARIES if may_be_any_text else _FOREIGN_BINARIES + _FOREIGN_TEXTS:
        if re.match(kind.signature, start, re.DOTALL):
            raise InputError(f"it is {kind.name}, which naively does not read. {kind.cure}")
