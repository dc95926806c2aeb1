"""A spreadsheet is read as its user sees it."""

import zipfile

import pytest
from openpyxl import Workbook

from naively.columns.reading import Kind, read
from naively.readers.data_file import read_batches
from naively.readers.request import Request


def book_of(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def opened(tmp_path):
    """The one batch, and the notices."""

    def of(book=None, **options):
        if book:
            book.save(tmp_path / "data")
        said = []
        (batch,) = read_batches(str(tmp_path / "data"), Request(wanted=["label"], tell=said.append, **options))
        return batch, " ".join(said)

    return of


def numbers(batch, name):
    return read(batch.table, [name], Kind.NUMBER)[:, 0].tolist()


@pytest.mark.parametrize("decimal", [None, ","])
def test_numbers_keep_their_value_beside_text_with_decimal_commas(opened, decimal):
    names = ["typed", "stored", "mixed", "gaps", "label"]
    rows = [["3,5", 1.375, 1.375, 1.375, "a"], ["1,250", 2.125, "3,5", "-", "b"], ["4", 3, 2, 2.125, "a"]]
    batch, _ = opened(book_of(names, *rows), decimal=decimal)
    assert numbers(batch, "typed") == [3.5, 1.25, 4]
    assert numbers(batch, "stored") == [1.375, 2.125, 3]
    assert numbers(batch, "mixed") == [1.375, 3.5, 2]
    assert numbers(batch, "gaps")[::2] == [1.375, 2.125]


def test_a_model_of_decimal_commas_reads_a_sheets_numbers(run, tmp_path):
    (tmp_path / "data").write_text("x;label\n" + "1,3;small\n1,4;small\n1300,5;large\n1400,5;large\n")
    run("train", "data", "--no-tune")
    book_of(["x"], [1.375]).save(tmp_path / "new")
    assert run("predict", "data.naively", "new").stdout.splitlines()[1].startswith("small")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(opened, state):
    book = book_of(["x", "label"], [1, "old"])
    book.active.sheet_state = state
    for row in (["x", "label"], [2, "new"]):
        (book["Shown"] if "Shown" in book else book.create_sheet("Shown")).append(row)
    book.active = 1
    batch, said = opened(book)
    assert batch.raw["label"].to_pylist() == ["new"] and "(1 hidden)" in said
    assert opened(sheet="Sheet")[0].raw["label"].to_pylist() == ["old"]


def test_a_merged_label_stands_for_each_of_its_rows(opened):
    book = book_of(["A title"], ["label", "x"], *(["ab"[n // 10], n] for n in range(20)), ["Source: our own counts"])
    for cells in ("A1:B1", "A3:A12", "A13:A22", "A23:B23"):
        book.active.merge_cells(cells)
    batch, said = opened(book)
    assert batch.raw["label"].to_pylist() == ["a"] * 10 + ["b"] * 10 and "1 row(s) of totals or notes" in said


def test_a_merged_header_names_its_parts(opened):
    book = book_of(["id", "size", None, "label"], [None, "width", "height"], *([n, n, n, "a"] for n in range(5)))
    for cells in ("A1:A2", "B1:C1", "D1:D2"):
        book.active.merge_cells(cells)
    batch, _ = opened(book)
    assert batch.raw.column_names == ["id", "size", "size - height", "label"] and batch.table.n_rows == 5


def test_merged_cells_of_opendocument(opened, tmp_path):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    rows = [
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>',
        row(cell("x"), cell("y"), cell("label")),
        row(cell(1, 'table:number-columns-repeated="2"'), cell("a", 'table:number-rows-spanned="2"')),
        row(cell(2), cell(3), "<table:covered-table-cell/>"),
        row(cell(4), cell(5), cell("b")),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "data", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{''.join(rows)}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert opened()[0].raw["label"].to_pylist() == ["a", "a", "b"]


@pytest.mark.parametrize("total", [["Total", 21.75], [None, 21.75], ["Gesamt", 21.75], ["Mean", 3.625]])
def test_a_total_is_no_class(opened, total):
    book = book_of(["label", "x"], [None, "kg"], *(["ab"[n % 2], n + 1.125] for n in range(6)), total)
    book.active["A900"] = " "
    batch, said = opened(book)
    assert batch.raw["label"].to_pylist() == ["a", "b"] * 3 and numbers(batch, "x") == [n + 1.125 for n in range(6)]
    assert "1 row(s) of totals" in said and "1 more row(s) of header" in said
