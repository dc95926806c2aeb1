"""Amounts and measures as people write them. Babel's formatters and typed cells are the independent answers."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from babel.numbers import format_currency, get_territory_currencies
from babel.units import format_unit
from numpy.testing import assert_allclose

import naively
from naively import InputError, NaiveBayes
from naively.columns.containers import as_table
from naively.columns.kinds import infer_kind
from naively.columns.numbers import UnreadableCell, decimal_mark, parse_numbers
from naively.columns.reading import Kind

COUNTRIES = """en_US en_GB en_IN en_ZA en_AU en_NG de_DE de_CH de_AT fr_FR fr_CH fr_CA es_ES es_MX es_AR es_CL es_PE pt_BR
    pt_PT it_IT nl_NL pl_PL cs_CZ hu_HU ro_RO bg_BG ru_RU uk_UA sv_SE da_DK nb_NO fi_FI tr_TR el_GR he_IL ar_EG ar_SA fa_IR
    hi_IN bn_BD th_TH vi_VN id_ID ms_MY zh_CN ja_JP ko_KR sw_KE sr_RS kk_KZ""".split()


def strings(*cells):
    return pa.array(cells, pa.large_string())


def read(*cells, decimal="."):
    return parse_numbers(strings(*cells), decimal)[0].to_pylist()


def kind_of(cells, name="amount"):
    return infer_kind(as_table({name: cells, "other": ["x"] * len(cells)}), name)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, -1.25)
            for cell in ["$(1.25)", "($1.25)", "(1.25) €", "-$1.25", "$-1.25", "- £ 1.25", "1.25-", "1,25- EUR"]
        ),
        *((cell, -1.25) for cell in ["1.25 DR", "1.25Dr.", "DR 1.25", "₹1.25 (Dr)", "1,25 S", "R$ 1,25 D", "1,25 € -"]),
        *((cell, -1.25) for cell in ["−1.25", "–1.25", "－１．２５", "\u200e-1.25", "EUR-1,25", "-1,25\u00a0zł"]),
        *(
            (cell, 1.25)
            for cell in ["+$1.25", "+ £1.25", "1.25+", "1,25 EUR", "R$ 1,25", "1,25 zł", "US$1.25", "$1.25 CAD"]
        ),
        *(
            (cell, 1.25)
            for cell in ["1.25 CR", "1.25Cr", "1,25 H", "1,25 руб.", "1,25 TL", "Rs.1.25", "S/.1.25", "١٫٢٥"]
        ),
        *(
            (cell, 40.3)
            for cell in ["40.3 mm", "40.3mm", "40,3 кг", "40.3 °C", "40.3 m²", "40.3 m2", "40.3 KG", "40.3 km/h"]
        ),
        *(
            (cell, 1000)
            for cell in ["₩1,000", "1,000円", "1,000원", "1000元", "￥１，０００", "1 000,- Kč", "Fr. 1'000.–"]
        ),
        *((cell, 1234567.5) for cell in ["CHF 1’234’567.50", "Rs. 12,34,567.50", "1 234 567,50 kr.", "१२,३४,५६७.५"]),
        ("▲1,000", -1000),
        ("$.50", 0.5),
        ("%12,5", 0.125),
        ("-12.5 %", -0.125),
        ("$1.5e3", 1500),
    ],
)
def test_an_amount_with_its_sign(cell, expected):
    assert read(cell, " n/a", None) == [expected, None, None]
    assert kind_of([cell] * 60) is Kind.NUMBER


@pytest.mark.parametrize("style", ["standard", "accounting"])
@pytest.mark.parametrize("country", COUNTRIES)
def test_money_as_each_country_writes_it(country, style):
    amounts, (currency, *_) = [-1234567, 5, 0, -78, 12345], get_territory_currencies(country[-2:])
    cells = [
        format_currency(one, currency, locale=country, format_type=style, numbering_system="default") for one in amounts
    ]
    assert kind_of(cells) is Kind.NUMBER
    assert read(*cells, decimal=None) == amounts


@pytest.mark.parametrize("unit", ["length-kilometer", "mass-kilogram", "duration-year"])
@pytest.mark.parametrize("length", ["short", "long"])
@pytest.mark.parametrize("language", ["en", "de", "fr", "pl", "ru", "zh"])
def test_a_unit_in_all_its_plurals(language, length, unit):
    cells = [format_unit(size, unit, length, locale=language) for size in (1, 2, 5, 7, 21.5)]
    assert read(*cells) == [1, 2, 5, 7, 21.5]


@pytest.mark.parametrize(
    "spellings",
    [
        ["{} kg", "{} lb"],
        ["{} mW", "{} MW"],
        ["${}", "€{}"],
        ["{},00 PLN", "{},00 EUR"],
        ["{}%", "${}"],
        ["{}m", "{}"],
        ["{}", "{}", "{} B"],
        ["{}", "{}+"],
        *(["{}A"], ["{}K"], ["${}m"], ["{} Baker"], ["{} C", "{} D"], ["Room {}"], ["{}-day"], ["CF-{}"], ["TOP{}"]),
        *(["{}-12"], ["({}"], ["--{}"], ["#{}"], ["<{}"], ["Dr {}"], ["kg {}"]),
    ],
    ids=str,
)
def test_mixed_units_and_codes_are_no_numbers(spellings):
    assert kind_of([spellings[row % len(spellings)].format(1 + row % 53) for row in range(300)]) is not Kind.NUMBER


@pytest.mark.parametrize(("usual", "odd"), [("5 kg", "7 lb"), ("$5", "7 €"), ("5", "12A"), ("5", "7 lb"), ("5", "3+")])
def test_a_stray_unit_is_named(usual, odd):
    with pytest.raises(UnreadableCell, match="not a number like the rest") as caught:
        read(usual, usual, odd, usual)
    assert caught.value.row == 2


def test_spellings_of_one_unit_may_mix():
    assert read("€5", "6 EUR", "7") == [5, 6, 7]
    assert read("5 zł", "PLN 6") == [5, 6]
    assert read("0", "0.0", "0", "2.5 mm") == [0, 0, 0, 2.5]


def test_only_amounts_show_the_decimal_mark():
    assert decimal_mark([strings("1,50 zł", "-2,00 zł"), strings("Section 1.2", "Section 1.3")]) == ","


def test_a_row_alone_is_read_as_in_training(run):
    amounts = [(-1) ** row * (900 + 37 * row) for row in range(60)]
    cells = [f"{abs(amount):_} zł{'-' * (amount < 0)}".replace("_", ".") for amount in amounts]
    cells[0], labels = "900,00 zł", ["in", "out"] * 30
    pd.DataFrame({"amount": cells, "label": labels}).to_csv("bank.csv", sep=";", index=False)
    run("train", "bank.csv", "--no-tune")
    expected = NaiveBayes(tune=False).fit({"amount": amounts}, labels).predict_log_proba({"amount": amounts[5:6]})
    assert_allclose(naively.load("bank.naively").predict_log_proba([{"amount": cells[5]}]), expected)
    Path("new.csv").write_text(f"amount,note\n{cells[5]},x\n")
    assert pd.read_csv(io.StringIO(run("predict", "bank.naively", "new.csv").stdout)).prediction.tolist() == ["out"]
    with pytest.raises(InputError, match="row 1"):
        naively.load("bank.naively").predict({"amount": ["5 zł", "5 €"]})


def test_ordinary_columns_import_no_library_of_spellings():
    program = """
import sys, naively
rows = range(60)
columns = {
    "price": [f"${row + 1},000.50" for row in rows],
    "day": [f"{13 + row % 9}/01/2020 10:00 PM" for row in rows],
    "moment": [f"2020-01-08T10:{row:02}:00Z" for row in rows],
    "note": [f"paid {row} times in {row} days" for row in rows],
    "order": [f"A-{row}" for row in rows],
}
naively.NaiveBayes(tune=False).fit(columns, [0, 1] * 30)
print({"babel", "price_parser"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


def test_the_unit_is_remembered(run):
    Path("parcels.csv").write_text("weight,label\n" + "1 kg,light\n2 kg,light\n30 kg,heavy\n40 kg,heavy\n" * 5)
    run("train", "parcels.csv", "--no-tune")
    model = naively.load("parcels.naively")
    assert [model.predict([{"weight": cell}])[0] for cell in ("35 kg", "35 kilograms", "35", 35)] == ["heavy"] * 4
    with pytest.raises(InputError, match='which are in "kg"'):
        model.predict([{"weight": "35 g"}])
    Path("new.csv").write_text("weight,note\n35 g,x\n")
    assert 'which are in "kg"' in run("predict", "parcels.naively", "new.csv", fails=True).stderr


def test_a_later_batch_may_show_the_decimal_mark():
    model = NaiveBayes(tune=False).partial_fit({"sum": ["1 €", "2 €", "900 €", "990 €"]}, [0, 0, 1, 1])
    model.partial_fit({"sum": ["1,5 €", "1.100,5 €"]}, [0, 1])
    assert model.predict([{"sum": "1.001 €"}])[0] == 1


@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["5.00 CR", "6.00 CR", "5.00 DR", "6.00 DR"], [5, 6, -5, -6]),
        (["5.00", "6.00", "5.00 DR", "6.00 DR"], [5, 6, -5, -6]),
        (["5.00", "6.00", "5.00 CR", "6.00 CR"], [5, 6, -5, -6]),
        (["5.00 CR", "6.00 CR", "0.00", "1.00 CR"], [5, 6, 0, 1]),
    ],
)
def test_credit_is_the_opposite_of_what_it_stands_beside(tmp_path, cells, amounts):
    assert read(*cells) == amounts
    NaiveBayes(tune=False).fit({"sum": cells}, [1, 1, 0, 0]).save(tmp_path / "model")
    alone = [naively.load(tmp_path / "model").predict_proba([{"sum": cell}])[0] for cell in cells]
    assert_allclose(alone, NaiveBayes(tune=False).fit({"sum": amounts}, [1, 1, 0, 0]).predict_proba({"sum": amounts}))
