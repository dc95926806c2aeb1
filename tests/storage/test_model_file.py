import json
import random
import zipfile

import numpy as np
import pytest
from known import EVERY_FAMILY, mixed_table

import naively
from naively import ModelFileError, NaiveBayes, NaivelyError
from naively.atomic import replacing


@pytest.fixture
def saved(tmp_path):
    X, y = mixed_table(0, rows=40)
    model = NaiveBayes(EVERY_FAMILY | {"offset": "binned"}).fit(X, y)
    model.save(tmp_path / "model")
    return tmp_path / "model", X, model.predict_proba(X)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), bytearray(archive.read("arrays.bin"))


def rewrite(path, description, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("arrays.bin", arrays)


def test_a_newer_format_asks_for_an_upgrade(saved):
    description, arrays = members(saved[0])
    rewrite(saved[0], description | {"version": 99}, arrays)
    with pytest.raises(ModelFileError, match=r"format 99.*Upgrade"):
        naively.load(saved[0])


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"\x80\x04pickle"])
def test_other_files_are_not_models(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ModelFileError, match="not a naively model"):
        naively.load(tmp_path / "file")


def test_damage_is_found_or_harmless(saved):
    path, X, expected = saved
    whole, chooser, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(200):
        at = chooser.randrange(len(whole))
        path.write_bytes(chooser.choice([whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]]))
        try:
            assert np.array_equal(naively.load(path).predict_proba(X), expected)
        except ModelFileError:
            refused += 1
    assert refused > 180


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forged_file_with_good_checksums_is_refused_or_works(saved):
    path, X, _ = saved
    whole, chooser, refused = path.read_bytes(), random.Random(1), 0
    for _ in range(400):
        path.write_bytes(whole)
        description, arrays = members(path)
        if chooser.random() < 0.5:
            arrays[chooser.randrange(len(arrays))] = chooser.choice([1, 127, 255])
        else:
            holder, key = chooser.choice(list(places(description)))
            holder[key] = chooser.choice([-1, 0, 8, 10**12, None, "text", "<i4", [], {}, 0.5])
        rewrite(path, description, arrays)
        try:
            model = naively.load(path)
            assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
            assert "Prediction" in repr(model.steps(X[:1]))
        except NaivelyError:
            refused += 1
    assert 100 < refused < 400


@pytest.mark.parametrize("forgery", [{"columns": 1 << 30}, {"columns": [True, 1]}, {"set_aside": [["other", "why"]]}])
def test_columns_that_no_part_reads_are_refused(tmp_path, forgery):
    NaiveBayes().fit(np.eye(2), [0, 1]).save(path := tmp_path / "model")
    description, arrays = members(path)
    rewrite(path, description | forgery, arrays)
    with pytest.raises(ModelFileError, match="column"):
        naively.load(path)


def test_a_failed_write_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, replacing(path := tmp_path / "no" / "file"):
        pass
    assert caught.value.filename == str(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(other.name, other.read_text()) for other in tmp_path.iterdir()] == [("file", "old")]


def test_replacing_keeps_permissions_and_links(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)
