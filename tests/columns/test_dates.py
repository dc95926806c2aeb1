"""Dates as people write them. Babel's formatters, strftime and typed cells are the independent answers."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from babel.dates import format_date
from numpy.testing import assert_allclose

import naively
from naively import InputError, NaiveBayes
from naively.columns.containers import as_table
from naively.columns.dates import parse_dates
from naively.columns.kinds import infer_kind
from naively.columns.numbers import UnreadableCell
from naively.columns.reading import Kind

DAY = datetime(2020, 1, 8, tzinfo=UTC)
MOMENTS = [DAY + timedelta(seconds=second) for second in random.Random(0).sample(range(10**8), 200)]
LANGUAGES = "en en_GB de de_AT fr es pt it nl pl cs sk hr hu ro bg ru uk sv da nb fi et lv lt tr el he ar hi th vi id ca zh ja ko"


def read(*cells, day_first=None):
    return parse_dates(pa.array(cells, pa.large_string()), day_first)[0].to_pylist()


def kind_of(cells, name="when"):
    return infer_kind(as_table({name: cells, "other": ["x"] * len(cells)}), name)


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        *((cell, 0) for cell in ["2020.01.08.", "2020. 1. 8.", "08. 01. 2020", "8.1.2020 r.", "08Jan2020", "08JAN20"]),
        *(
            (cell, 0)
            for cell in ["2020年01月08日", "２０２０年１月８日（水）", "2020년 1월 8일", "2020-Jan-08", "Jan-08-2020"]
        ),
        *((cell, 0) for cell in ["January 8th, 2020", "the 8th of January 2020", "8 de enero de 2020", "8 ЯНВ 2020"]),
        *((cell, 10) for cell in ["Wed Jan 08 10:00:00 +0000 2020", "Wed Jan  8 10:00:00 2020", "20200108T100000Z"]),
        *((cell, 10) for cell in ["08JAN2020:10:00:00", "08/Jan/2020:11:00:00 +0100", "08-JAN-20 10.00.00.000000 AM"]),
        *((cell, 10) for cell in ["8 janv. 2020 à 10h00", "8. Januar 2020 um 10:00 Uhr", "10:00 08.01.2020"]),
        *((cell, 10) for cell in ["2020年1月8日 10時00分", "2020-01-08 15:30+05:30", "2020-01-08 10:00 IST"]),
        *((cell, 15) for cell in ["2020-01-08 10:00:00 EST", "Wed Jan 08 10:00:00 EST 2020", "Jan 8, 2020 at 3 p.m."]),
        *((cell, 15) for cell in ["2020. 1. 8. 오후 3:00", "2020/1/8 下午3:00:00", "2020/01/08 4:00:00 PM GMT+1"]),
        ("Wed Jan 08 2020 10:00:00 GMT-0500 (Eastern Standard Time)", 15),
        ("08.01.2020 00:00:01:800", 0.0005),
        ("2020-01-08 12:30 AM", 0.5),
        ("2020-01-08 1:00PMZ", 13),
        ("mar, 7 ene 2020", -24),
        ("8. Mrz 2020", 60 * 24),
        ("8 FEVR 2020", 31 * 24),
    ],
)
def test_a_date(cell, hours):
    assert read(cell, "?", None) == [pytest.approx(DAY.timestamp() + 3600 * hours, abs=1e-4), None, None]
    assert kind_of([cell] * 60) is Kind.DATE


@pytest.mark.parametrize("form", ["medium", "long", "full"])
@pytest.mark.parametrize("language", LANGUAGES.split())
def test_dates_as_each_language_writes_them(language, form):
    cells = [format_date(moment, form, language) for moment in MOMENTS]
    assert kind_of(cells) is Kind.DATE
    assert read(*cells) == [moment.timestamp() // 86_400 * 86_400 for moment in MOMENTS]


@pytest.mark.parametrize(
    "form", ["%d-%m-%y %H:%M:%S", "%m-%d-%y %I:%M:%S %p", "%m/%d/%Y %X", "%d.%m.%y %H.%M.%S", "%c", "%Y%m%d %H%M%S"]
)
def test_what_strftime_writes(form):
    assert read(*(moment.strftime(form) for moment in MOMENTS)) == [moment.timestamp() for moment in MOMENTS]


def test_the_order_is_asked_for():
    assert kind_of(["08-01-20"] * 60) is Kind.DATE
    with pytest.raises(UnreadableCell, match="day or the month first"):
        read("08-01-2020")
    assert read("08-01-20", day_first=True) == read("01-08-20", day_first=False) == [DAY.timestamp()]


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d"])
def test_a_short_year_in_front_is_not_taken_for_the_day(form):
    with pytest.raises(UnreadableCell, match="year first"):
        read(*(moment.strftime(form) for moment in MOMENTS))


@pytest.mark.parametrize("cell", ["30 Feb 2020", "2020-01-08 25:61", "8 Baker 2020", "2020-13-01", "8 Jan Feb 2020"])
def test_what_is_no_date_is_named(cell):
    with pytest.raises(UnreadableCell, match="not a date") as caught:
        read("8 Jan 2020", "9 Jan 2020", cell)
    assert caught.value.row == 2


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("sort code", "20-11-{}"),
        ("version", "3.9.{}"),
        ("phone", "{} 34 5678"),
        ("host", "10.1.10.{}"),
        ("invoice", "INV-2020-{}"),
        ("address", "{} Baker 2020"),
        ("clock", "10:11:{}"),
    ],
)
def test_codes_are_no_dates(name, spelling):
    assert kind_of([spelling.format(10 + row % 18) for row in range(100)], name) is not Kind.DATE


# Croatian's October is Polish's November.
@pytest.mark.parametrize(("form", "language"), [("dd-MM-yy", "fr"), ("d MMMM y", "hr"), ("d MMMM y", "pl")])
def test_a_row_alone_is_read_as_in_training(run, form, language):
    days = [moment.date() for moment in MOMENTS]
    cells, labels = [format_date(day, form, language) for day in days], [int(day.month > 6) for day in days]
    Path("days.csv").write_text("day,label\n" + "".join(map("{},{}\n".format, cells, labels)), "utf-8")
    run("train", "days.csv", "--no-tune", "--column", "day=gaussian")
    model, expected = naively.load("days.naively"), NaiveBayes("gaussian", tune=False).fit({"day": days}, labels)
    alone = [model.predict_proba([{"day": cell}])[0] for cell in cells[:40]]
    assert_allclose(alone, expected.predict_proba({"day": days[:40]}))


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d %H:%M", "%y.%m.%d"])
def test_a_few_days_with_the_year_first_are_asked_about_and_remembered(run, form):
    days = [datetime(2024, 3, 15), datetime(2024, 3, 16)] * 10
    for name, spelling in ("short", form), ("full", "%Y-%m-%d"):
        Path(name).write_text("when,label\n" + "".join(f"{day:{spelling}},{day:%a}\n" for day in days))
    assert "--dates year-first" in run("train", "short", fails=True).stderr
    run("train", "short", "--dates", "year-first")
    run("train", "full")
    assert run("predict", "short.naively", "short").stdout == run("predict", "full.naively", "full").stdout
    assert run("predict", "short.naively", "full").stdout == run("predict", "full.naively", "full").stdout


@pytest.mark.parametrize("cell", ["20-01-08", "20/1/8", "20-Jan-08", "Jan 8, 20", "08.01.2020", "2020-1-8"])
def test_the_year_is_first_only_where_it_can_be(cell):
    assert parse_dates(pa.array([cell], pa.large_string()), None, year_first=True)[0][0].as_py() == DAY.timestamp()


@pytest.mark.parametrize("form", ["%d/%m/%y", "%d.%m.%y", "%d.%m.%Y"])
def test_a_model_that_has_seen_the_year_last_does_not_ask(form):
    model = NaiveBayes().fit({"when": [f"{moment:{form}}" for moment in MOMENTS]}, [0, 1] * 100)
    expected = model.predict_proba({"when": ["2020-12-31", "2022-12-31"]})
    assert_allclose(model.predict_proba({"when": ["31.12.20", "31.12.22"]}), expected)


@pytest.mark.parametrize("name", ["date", "orderDate", "Buchungsdatum", "TXN_DT", "date_key", "取引日"])
@pytest.mark.parametrize("kind", [str, int, float])
def test_eight_digits_are_a_date_where_the_name_says_so(name, kind):
    cells = [kind(f"{moment:%Y%m%d}") for moment in MOMENTS]
    in_full = {name: [f"{moment:%Y-%m-%d}" for moment in MOMENTS]}
    labels = [moment.weekday() > 4 for moment in MOMENTS]
    expected = NaiveBayes().fit(in_full, labels).predict_proba(in_full)
    for X in {name: cells}, pd.DataFrame({name: cells}):
        assert_allclose(NaiveBayes().fit(X, labels).predict_proba(X), expected)
    assert kind_of(cells, "revenue") is kind_of([*cells, cells[0], kind(20230231)], name) is Kind.NUMBER


def test_an_unknown_zone_beside_another_is_refused():
    def fit(*zones):
        return NaiveBayes().fit({"when": [f"2020-01-08 10:00 {zone}" for zone in zones], "size": [1, 2]}, [0, 1])

    assert fit("EST", "GMT").inspect().columns.kind[0] == fit("IST", "IST").inspect().columns.kind[0] == "date"
    with pytest.raises(InputError, match='IST" has a zone that is not known'):
        fit("EST", "IST")


MONTHS = pd.date_range("2015-01-01", "2024-12-01", freq="MS")


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d"])
@pytest.mark.parametrize(
    "days",
    [
        [datetime(2024, 3, 15)] * 3,
        MONTHS,
        MONTHS + pd.offsets.MonthEnd(),
        MONTHS + pd.Timedelta(days=24),
        pd.date_range("2001-12-31", "2024-12-31", freq="YE"),
    ],
    ids=["one day", "first days", "last days", "paydays", "ends of years"],
)
def test_days_that_vary_less_than_their_years_are_asked_about(days, form):
    with pytest.raises(UnreadableCell, match="year first"):
        read(*(f"{day:{form}}" for day in days))


@pytest.mark.parametrize(
    ("form", "days"),
    [
        ("%y-%m-%d", pd.date_range("1999-12-20", "2001-02-01")),
        ("%d/%m/%y", pd.date_range("2024-03-15", "2024-03-20")),
        ("%d.%m.%y", pd.date_range("2019-01-01", "2024-03-20", freq="11D")),
        ("%m/%d/%y", pd.date_range("2024-03-15", "2024-03-15")),
        ("%d-%b-%y", pd.date_range("2024-03-15", "2024-03-15")),
    ],
)
def test_a_short_year_is_found_where_the_column_shows_it(form, days):
    cells = list(days.strftime(form))
    assert kind_of(cells) is Kind.DATE and read(*cells) == [day.timestamp() for day in days]


def test_a_model_of_dates_in_full_asks_about_a_short_one():
    model = NaiveBayes().fit({"when": MOMENTS}, [0, 1] * 100)
    with pytest.raises(InputError, match="year first"):
        model.predict([{"when": "24-03-15"}])


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize(("name", "unit", "years"), [("created_at", "s", 0), ("signup", "D", 0), ("hired", "D", 70)])
def test_dates_that_pandas_writes_as_milliseconds(run, name, unit, years):
    when = pd.Series(MOMENTS).dt.tz_localize(None).dt.floor(unit) - pd.DateOffset(years=years)
    frame = pd.DataFrame({name: when, "label": when.dt.day_of_week // 5})
    frame.to_csv("a.csv", index=False)
    frame.to_json("b.json", date_format="epoch")
    frame.to_parquet("c.parquet")
    run("train", "a.csv")
    run("train", "b.json")
    answers = {run("predict", f"{model}.naively", data).stdout for model in "ab" for data in ("a.csv", "b.json", "c.parquet")}  # fmt: skip
    assert len(answers) == 1


def test_other_large_numbers_are_no_dates():
    large = [int(1000 * moment.timestamp()) for moment in MOMENTS] * 2
    assert {kind_of(large, "revenue"), kind_of(large, "candidate_id"), kind_of([0, 86_400_000], "time")} == {
        Kind.NUMBER
    }


def test_dates_and_other_numbers_do_not_pass_for_each_other():
    counts = {"t": [1000 * moment.timestamp() for moment in MOMENTS]}
    with pytest.raises(InputError, match="is a date, but the model reads numbers"):
        NaiveBayes().fit(counts, [0, 1] * 100).predict({"t": MOMENTS})
    for scale in 1, 10**6:
        with pytest.raises(InputError, match="not a date"):
            NaiveBayes().fit({"t": MOMENTS}, [0, 1] * 100).predict([{"t": scale * MOMENTS[0].timestamp()}])
