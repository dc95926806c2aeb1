"""The example, saved again in every way that people save tables, gives the same model and the same predictions."""

import csv
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from naively.readers import delimited
from naively.readers.data_file import read_batches
from naively.readers.request import Request


@pytest.fixture
def frame(examples):
    frame = pd.read_csv(examples / "tickets.csv")
    frame.loc[0, "message"] += ' für "José"; grüße, señor'
    return frame.assign(spend=frame.spend * 37.5, opened=pd.date_range("2021-01-01", periods=60, freq="5D"))


def answers(run, *data):
    run("train", *data, "--target", "team", "-o", "model")
    return pd.read_csv(io.StringIO(run("predict", "model", *data).stdout))


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def arff(frame):
    rows = (
        ",".join("?" if pd.isna(cell) else repr(cell) if isinstance(cell, str) else f"'{cell}'" for cell in row)
        for row in frame.itertuples(index=False)
    )
    return (
        "% a comment\n@RELATION t\n"
        + "".join(f"@attribute '{name}' string\n" for name in frame)
        + "@data\n"
        + "\n".join(rows)
    )


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tickets.csv", data)
    return file.getvalue()


def workbook(frame):
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as writer:
        pd.DataFrame({"Read me": ["first"]}).to_excel(writer, sheet_name="Notes")
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "Tickets of 2021"
    return file.getvalue()


SAVINGS = {
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes, all quoted": lambda f: text(f, sep="|", quoting=csv.QUOTE_ALL),
    "backslashes": lambda f: text(f, doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC),
    "thousands": lambda f: text(f.assign(spend=f.spend.map("${:,.4f}".format, na_action="ignore"))),
    "titles and empty rows": lambda f: (
        "Tickets, 2021\n\n,,,,,,,\n" + text(f).replace("\n1010", "\n\n,,,,,,,\n \n1010") + "\n\n"
    ),
    "Excel's separator line": lambda f: "sep=;\n" + text(f, sep=";", decimal=","),
    "separators at the end": lambda f: text(f).replace("\n", ",\n"),
    "stray spaces": lambda f: text(f.assign(plan=" " + f.plan, team=f.team + " ").rename(columns=" {} ".format)),
    "other case": lambda f: text(
        f.assign(
            team=f.team.mask(f.id % 7 == 0, f.team.str.upper()), plan=f.plan.mask(f.id % 5 == 0, f.plan.str.title())
        ).rename(columns=str.upper)
    ),
    "NA": lambda f: text(f, na_rep="NA"),
    "question marks": lambda f: text(f, na_rep="?"),
    "American dates": lambda f: text(f, date_format="%m/%d/%Y"),
    "named months": lambda f: text(f, date_format="%d %b %Y"),
    "a header again": lambda f: text(f[:30]) + text(f[30:]),
    "CRLF with a mark": lambda f: text(f, lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "Windows-1252": lambda f: text(f).encode("cp1252"),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zip": lambda f: zipped(text(f)),
    "JSON Lines": lambda f: f.to_json(orient="records", lines=True, date_format="iso"),
    "JSON": lambda f: f.to_json(orient="records", date_format="iso", indent=1),
    "ARFF": arff,
    "Parquet": lambda f: f.to_parquet(),
    "Excel": workbook,
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_saved_another_way(run, frame, saving):
    Path("clean").write_text(text(frame), "utf-8")
    saved = SAVINGS[saving](frame)
    Path("other").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    pd.testing.assert_frame_equal(answers(run, "other"), answers(run, "clean"), atol=1e-5)


def test_no_header_several_files_and_stdin(run, frame):
    Path("clean").write_text(text(frame))
    Path("bare").write_text(text(frame, header=False))
    Path("part1").write_text(text(frame[:45]))
    Path("part2").write_text(text(frame[45:].iloc[:, ::-1], sep=";", decimal=","))
    expected = answers(run, "clean")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(run("predict", "model", "-", stdin=text(frame)).stdout)), expected
    )
    assert "--names" in run("predict", "model", "bare", fails=True).stderr
    pd.testing.assert_frame_equal(answers(run, "bare", "--names", ",".join(frame)), expected)
    pd.testing.assert_frame_equal(answers(run, "part*"), expected, atol=1e-5)


def test_what_was_changed_or_left_out_is_said(run):
    Path("data").write_bytes("Title\nville,y\nOrléans,a\norléans,A\nOrléans,a\n\nBesançon,b\nNîmes,\n".encode("cp1252"))
    said = run("train", "data", "--target", "y").stderr
    assert all(
        part in said
        for part in ("was read as", "1 line(s) above", "1 empty row", "1 row(s) with no label", '"A" is "a"')
    )


def test_a_columns_kind_is_reused(run):
    Path("train").write_text("zip,n,y\n007,1,a\n007,1,a\n7,2,b\n7,2,b\n")
    Path("new").write_text("N,ZIP\n,7\n,007\n1.0,\n")
    run("train", "train", "--target", "y", "--no-tune", "--column", "n=categorical")
    assert [line[0] for line in run("predict", "train.naively", "new").stdout.split()[1:]] == ["b", "a", "a"]


def test_a_folder_of_documents_and_plain_lines(run):
    for label, words in (("fruit", "apple, pear"), ("tools", "hammer saw")):
        Path("docs", label).mkdir(parents=True)
        Path("docs", label, "1.txt").write_text(f"{words}\nand more")
    run("train", "docs")
    found = run("predict", "docs.naively", "-", stdin='a saw, "or\n\npear, please\n').stdout
    assert [line.split(",")[0] for line in found.split()[1:]] == ["tools", "fruit"]


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"a,y\n" + b"1,x\n" * 999)[:-9],
        b"PAR1 cut",
        b"PK\x03\x04 cut",
        b'{"y": 1}\n{',
        b"\0\xff\xfe\x01" * 99,
    ],
)
def test_damaged_files_get_a_message(run, content):
    Path("data").write_bytes(content)
    assert run("train", "data", "--target", "y", fails=True).stderr.splitlines()[-1].startswith("Error: ")


ADULT = "age,work,weight,school,years,marital,job,family,race,sex,gain,loss,hours,country,income"


@pytest.mark.parametrize(
    ("name", "target", "names", "rows"),
    [
        ("SMSSpamCollection", "label", "label,text", 5574),
        ("adult.data", "income", ADULT, 32561),
        ("adult.test", "income", ADULT, 16281),
        ("bank-additional-full.csv", "y", None, 41188),
        ("credit-g.arff", "class", None, 1000),
        ("penguins-raw.csv", "Species", None, 344),
        ("soybean.arff", "class", None, 683),
        ("titanic.csv", "Survived", None, 891),
        ("weather.nominal.arff", "play", None, 14),
    ],
)
def test_files_as_published(run, corpora, name, target, names, rows):
    data = [corpora / "as-published" / name, *(["--names", names] if names else [])]
    assert f"from {rows:,} rows" in run("train", *data, "--target", target, "-o", "model").stderr
    assert len(pd.read_csv(io.StringIO(run("predict", "model", *data).stdout))) == rows
    if name == "adult.data":
        refusal = run("evaluate", "model", corpora / "as-published/adult.test", *data[1:], fails=True).stderr
        assert "not the model's" in refusal and "full stop" in refusal


def test_csv_spectrum(corpora):
    paths = [
        path for path in (corpora / "format-tests/csv-spectrum/csvs").iterdir() if path.stem != "location_coordinates"
    ]
    for path in paths:
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text())
        assert [row for batch in read_batches(str(path), Request()) for row in batch.raw.to_pylist()] == expected, path
    assert len(paths) > 9


@pytest.mark.parametrize("stray", ["", 'a 5" nail,0\n'])
def test_rows_survive_being_cut_into_blocks(monkeypatch, tmp_path, stray):
    monkeypatch.setattr(delimited, "LONGEST_ROW", 97)
    content = "text,n\n" + "".join(
        f'"line {n}\n""two"", é",{n}\n' + stray * (n % 7 == 0) + "\n" * (n % 5 == 0) for n in range(300)
    )
    (tmp_path / "data").write_text(content, "utf-8")
    found = [row for batch in read_batches(str(tmp_path / "data"), Request()) for row in batch.raw.to_pylist()]
    assert found == list(csv.DictReader(io.StringIO(content)))
