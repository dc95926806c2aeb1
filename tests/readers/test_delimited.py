"""Every line of a text table is read, or counted in a notice, or named in an error."""

import csv
import io
import json
from pathlib import Path

import pytest

from naively.errors import InputError
from naively.readers import delimited
from naively.readers.data_file import read_batches
from naively.readers.request import Request


@pytest.fixture
def read(tmp_path):
    """The names, the rows and the notices."""

    def of(content, **options):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        said = []
        batches = list(read_batches(str(tmp_path / "data"), Request(wanted=["label"], tell=said.append, **options)))
        rows = [list(row.values()) for batch in batches for row in batch.raw.to_pylist()]
        return batches[0].raw.column_names, rows, " ".join(said)

    return of


def joined(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def written(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


def reviews(count=62):
    return [[f"review number {n}", "ab"[n % 2]] for n in range(count)]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", "|"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("closed_in", [6, 56, 61])
def test_two_stray_quotes_do_not_swallow_the_rows_between(read, delimiter, order, closed_in):
    rows = reviews()
    rows[5][0], rows[closed_in][0] = '"an open quote', 'a screen of 5"'
    rows = [row[::order] for row in [["text", "label"], *rows]]
    with pytest.raises(InputError, match=rf"row 7 has a quote that makes one cell of {closed_in - 4} lines.*none"):
        read(joined(rows, delimiter))
    assert read(joined(rows, delimiter), quotes="none")[1] == rows[1:]
    assert len(read(joined(rows, delimiter), quotes="double")[1]) == 62 - (closed_in - 5)


@pytest.mark.parametrize("closing", ['a screen of 5"', 'a 5" screen', "no quote"])
def test_a_stray_quote_after_the_first_megabyte_is_named(read, closing):
    rows = reviews(70_000)
    rows[60_000][0], rows[60_501][0] = '"an open quote', closing
    with pytest.raises(InputError, match=r"row 60002 has a .*quote"):
        read(joined([["text", "label"], *rows]))


@pytest.mark.parametrize("bad", ['"a 5" screen"', '"unclosed', '"a" b', '""twice""'])
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_one_bad_cell_does_not_turn_quoting_off(read, bad, delimiter):
    content = written([["text", "label"], *reviews()], quoting=csv.QUOTE_ALL, delimiter=delimiter)
    with pytest.raises(InputError, match="row 12 has a stray quote"):
        read(content.replace('"review number 10"', bad))


def test_raw_text_keeps_its_quotes_and_says_so(read):
    rows = [*reviews(8), ['"Weird Al" sings', "a"], ['"no end', "b"], ['"whole"', "a"]]
    _, found, said = read(joined([["text", "label"], *rows], "\t"))
    assert found == rows and "ordinary characters" in said


def test_texts_of_several_lines_are_not_taken_for_rows(read):
    texts = ["Dear Bob,\nthanks", "12 Main St\nSpringfield, IL", "Roses, red\nviolets, blue\nend", "so, a\nb"]
    for order in (1, -1):
        rows = [[text, "ab"[n % 2]][::order] for n, text in enumerate(texts * 5)]
        assert read(written([["text", "label"][::order], *rows]))[1:] == (rows, "")


def test_spaces_around_quoted_cells(read):
    _, rows, _ = read('n, "text", "label"\n1, "x, y" , "a"\n2,  "say, ""hi""", "b"\n')
    assert [[cell.strip() for cell in row] for row in rows] == [["1", "x, y", "a"], ["2", 'say, "hi"', "b"]]


@pytest.mark.parametrize(
    "content",
    ['x label\n1 a\n20 "b  c"\n', '  x   label\n  1   a  \n 20   "b  c"', 'x label \r\n1 a \r\n20 "b  c" \r\n'],
)
def test_spaces_as_separators(read, content):
    names, rows, _ = read(content, delimiter=" ")
    assert names[:2] == ["x", "label"] and [row[:2] for row in rows] == [["1", "a"], ["20", "b  c"]]


def test_two_spaces_can_be_an_empty_cell(read):
    assert read("x y label\n1  a\n2 3 b\n", delimiter=" ")[1] == [["1", "", "a"], ["2", "3", "b"]]


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
def test_a_repeated_column_is_named(read, delimiter):
    with pytest.raises(InputError, match='"note" more than once'):
        read(content := joined([["amount", "note", "note", "label"], *[["1,5", "x", "y", "a"]] * 5], delimiter))
    assert len(read(content, names=["amount", "first", "second", "label"])[1]) == 5


@pytest.mark.parametrize("cell", ["Car+Bus-Pass", "~{name~}", "+AGEAYgBj-", "A+BCDEFGHI-x +ZeVnLIqe-"])
def test_ascii_is_read_as_it_stands(read, cell):
    assert read(joined([["x", "label"], *[[cell, "a"]] * 9]))[1:] == ([[cell, "a"]] * 9, "")


PLANTS = [[str(n + 1), f"{n * 7 % 11}.5", "ab"[n % 2]] for n in range(12)]
IMPORT_IDS = [json.dumps({"ImportId": f"QID{n}"}) for n in range(3)]
SUBHEADERS = {
    "Qualtrics": [["Your age", "How tall?", "Which one?"], IMPORT_IDS],
    "older Qualtrics": [["Your age", "How tall?", "Which one?"]],
    "SurveyMonkey": [["", "Open-Ended Response", "Response"]],
    "units": [["years", "m2", ""]],
    "units in brackets": [["-", "[°C]", "-"]],
    "no units": [["-", "-", ""]],
    "types": [["int", "float", "string"]],
    "Orange": [["c", "continuous", "d"], ["", "meta", "class"]],
    "Orange with values": [["", "c", "a b"], ["", "", ""]],
}


@pytest.mark.parametrize("kind", SUBHEADERS)
@pytest.mark.parametrize("copies", [1, 2])
def test_further_rows_of_a_header_are_skipped_and_counted(read, kind, copies):
    content = written([["age", "size", "label"], *SUBHEADERS[kind], *PLANTS], delimiter="\t") * copies
    _, rows, said = read(content)
    assert rows == PLANTS * copies and f"{len(SUBHEADERS[kind])} more row(s) of header" in said
    assert read(content, header_rows=1)[1][0] == SUBHEADERS[kind][0]


def test_a_survey_without_numbers_loses_its_questions(read):
    rows = [["yes", "ab"[n % 2]] for n in range(12)]
    assert read(joined([["Q1", "label"], ["Do you agree?", "Your group"], *rows]))[1] == rows


def test_the_parts_of_a_question_name_their_columns(read):
    rows = [[str(100 + n), "Red" * (n % 2), "Blue" * (n % 3 > 0), "ab"[n % 2]] for n in range(9)]
    found = read(joined([["Respondent ID", "Colours?", "", "label"], ["", "Red", "Blue", "Response"], *rows]))
    assert found[:2] == (["Respondent ID", "Colours?", "Colours? - Blue", "label"], rows)


@pytest.mark.parametrize(
    "first", [["", "", "a"], ["?", "unknown", "rare"], ["old", "1.5", "rare"], ["old", "tall", "a"], ["", "", "rare"]]
)
def test_an_odd_first_row_is_still_data(read, first):
    assert read(joined([["age", "size", "label"], first, *PLANTS]))[1:] == ([first, *PLANTS], "")


SHOPS = [[["Shell", "Total", "Lidl"][n % 3], f"{10 + n}.00", "ab"[n % 2]] for n in range(10)]
DAYS = [[f"2024-01-{n + 10}", *row[1:]] for n, row in enumerate(SHOPS)]


@pytest.mark.parametrize(
    ("rows", "footer"),
    [
        (SHOPS, "Total,145.00,"),
        (SHOPS, "Grand total:,145.00,"),
        (SHOPS, "Kokku,145.00,"),
        (SHOPS, ",145.00,"),
        (SHOPS, "Sum,145.00,\nAverage,14.50,"),
        (SHOPS, "Summe,145.00"),
        (SHOPS, "Exported by the bank"),
        (SHOPS, "(10 rows)"),
        (SHOPS, "\nBalance,900.00,\nThank you"),
        (DAYS, "Total,200.00,"),
        (DAYS[:3], ",,\n" + "\n".join(f"Line {n} of the small print,," for n in range(9))),
        (DAYS, "Total,200.00,EUR"),
        (DAYS, "Closing balance,17.00,\n,,\nMade on 1 May, at noon, by us, for you"),
    ],
)
def test_a_footer_is_skipped_and_counted(read, rows, footer):
    _, found, said = read(joined([["x", "amount", "label"], *rows]) + footer)
    count = sum(bool(line.strip(",")) for line in footer.splitlines())
    assert found == rows and f"{count} row(s) of totals or notes" in said


@pytest.mark.parametrize(
    "last", ["Total,45.00,a", "Total,145.00,a", "Total,45.00,", "Total,,", "New York,,", "Aldi,12.00,", ",12.50,"]
)
def test_a_last_row_that_may_be_data_is_kept(read, last):
    assert read(joined([["shop", "amount", "label"], *SHOPS]) + last)[1:] == ([*SHOPS, last.split(",")], "")


def test_a_short_table_may_add_up_by_chance(read):
    assert len(read("x,label\n1,a\n2,b\n3,\n")[1]) == 3


@pytest.mark.parametrize(
    ("last", "is_asked"),
    [("Sum,999.00,a", True), ("Sum,12.00,n=10", True), ("Sum,12.00,a", False), ("a sum of all fears,99,a", False)],
)
def test_a_row_named_like_a_total_is_data_only_if_it_is_like_data(read, last, is_asked):
    content = joined([["shop", "amount", "label"], *SHOPS]) + last
    if is_asked:
        with pytest.raises(InputError, match="may be a total or data"):
            read(content, target="label")
    else:
        assert read(content, target="label")[1:] == ([*SHOPS, last.split(",")], "")


def test_a_total_that_does_not_add_up_is_asked_about(read):
    content = "label,amount\na,1\nb,2\na,4\nTotal,3\n"
    with pytest.raises(InputError, match=r'row 5 has "Total".*--footer-rows 1.*--footer-rows 0'):
        read(content, target="label")
    assert len(read(content, footer_rows=0)[1]) == 4
    assert len(read(content, footer_rows=1)[1]) == 3
    assert len(read(content.replace("3", "7"))[1]) == 3
    assert len(read(content.replace("3", "7"), footer_rows=0)[1]) == 4


def test_subtotals_go_with_the_total(read):
    _, rows, said = read(
        "label,n\na,1\na,2\na Total,3\nTotal,9\nb,5\nb Total,14\nc,6\nc,1\nc Total,7\nGrand Total,24\n"
    )
    assert [row[0] for row in rows] == ["a", "a", "Total", "b", "c", "c"] and "2 subtotal(s)" in said


@pytest.mark.parametrize("last", ["2024-01-30,12", "2024-01-30", "2024-01-30,1,200.00,a"])
def test_a_damaged_last_row_is_no_footer(read, last):
    with pytest.raises(InputError, match=r"row 12 has . cell"):
        read(joined([["day", "amount", "label"], *DAYS]) + last)


def test_a_footer_is_found_wherever_the_blocks_end(read, monkeypatch):
    monkeypatch.setattr(delimited, "LONGEST_ROW", 4096)
    for count in range(195, 210):
        rows = (DAYS * 21)[:count]
        assert read(joined([["day", "amount", "label"], *rows]) + "Total,1.00,\n\nEnd of statement\n")[1] == rows


def test_a_file_with_a_total_trains_and_predicts(run):
    Path("data").write_text(joined([["day", "amount", "label"], *DAYS, ["Total", "200.00", ""]]))
    run("train", "data")
    assert len(run("predict", "data.naively", "data").stdout.splitlines()) == 1 + len(DAYS)


def classes_and_values(run, column):
    found = json.loads(run("predict", "data.naively", "-", "--format", "jsonl", stdin=f"{column}\nNA\n").stdout)
    return {name: share for name, share in found.items() if name != "prediction"}


def test_na_can_be_a_value(run):
    Path("data").write_text("country,label\n" + "NA,NA\n" * 3 + "FR,EU\n" * 3 + "-,EU\n")
    assert 'If "NA" is a label, give --missing ""' in run("train", "data").stderr
    run("train", "data", "--missing", "-", "--no-tune")
    # With one added to each count: 3/7 * 4/5 against 4/7 * 1/5.
    assert classes_and_values(run, "country") == pytest.approx({"p_NA": 0.75, "p_EU": 0.25})
    assert "no label" not in run("evaluate", "data.naively", "data").stderr


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("country,label\n", ["--missing", ""]),
        ("@relation r\n@attribute country {NA,FR}\n@attribute label {a,b}\n@data\n", []),
    ],
)
def test_na_can_be_a_new_value_in_an_update(run, header, options):
    Path("data").write_text(header + "FR,a\nFR,b\n")
    Path("more").write_text(header + "NA,a\nNA,a\n")
    run("train", "data", "--no-tune", *options)
    run("update", "data.naively", "more", *options)
    # 3/4 * 3/5 against 1/4 * 1/3.
    assert classes_and_values(run, "country") == pytest.approx({"p_a": 27 / 32, "p_b": 5 / 32})


@pytest.mark.parametrize(
    "lines",
    [
        ["text,label", *(f"film {n},{int(n == 2)}" for n in range(7)), "a total joy,1"],
        ["text,label", *(f"w{n},{n % 5 + 1}" for n in range(40)), "average,3"],
        ["label,text", *["0,no comment", "1,all good"] * 20, ",what a lovely film"],
        ["size,colour,label", "huge,pink,rare", *["small,red,a", "large,blue,b"] * 20],
    ],
)
def test_a_rare_row_at_either_end_is_data(read, lines):
    _, rows, said = read("\n".join(lines), target="label")
    assert rows == [line.split(",") for line in lines[1:]] and not said
