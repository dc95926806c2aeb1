"""Several labels a row, against models of one label each and against scikit-learn."""

import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from known import EVERY_FAMILY, mixed_table
from scipy import sparse
from scipy.special import logit
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer
from tagged import tickets

import naively
from naively import InputError, MultiLabelNaiveBayes, Multinomial, NaiveBayes, Notice
from naively.bags.tokenizer import Tokenizer


def awkward(seed, rows=120):
    frame, classes = mixed_table(seed, rows)
    codes = np.unique(classes, return_inverse=True)[1]
    return frame, [[["a"], ["a", "b"], [], ["b", "c"]][code] for code in codes]


def as_matrix(labels, classes):
    return MultiLabelBinarizer(classes=list(classes)).fit_transform(labels)


def test_the_textbook_model_of_text_is_scikit_learns_one_against_the_rest():
    (frame, labels), (new, _) = tickets(0), tickets(1)
    tagger = MultiLabelNaiveBayes(tune=False).fit(frame.text, labels)
    words = CountVectorizer().fit(frame.text)
    peer = OneVsRestClassifier(MultinomialNB()).fit(words.transform(frame.text), as_matrix(labels, tagger.classes_))
    assert tagger.predict_proba(new.text) == pytest.approx(peer.predict_proba(words.transform(new.text)))


@pytest.mark.parametrize("changed", [{}, {"title": Multinomial(unknown=True)}])
def test_each_family_gives_a_label_what_its_own_model_would(changed):
    (frame, labels), (new, _) = awkward(0), awkward(1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(frame))
    tagger = MultiLabelNaiveBayes(EVERY_FAMILY | changed, tune=False).fit(frame, labels, weights)
    for label, found in zip("abc", tagger.predict_proba(new).T, strict=True):
        alone = NaiveBayes(EVERY_FAMILY | changed, tune=False).fit(frame, [label in own for own in labels], weights)
        assert found == pytest.approx(alone.predict_proba(new)[:, 1], abs=1e-7)


def test_a_tuned_table_gives_a_label_what_its_own_model_would():
    (frame, labels), (new, _) = tickets(0), tickets(1)
    columns = ["amount", "plan"]
    tagger = MultiLabelNaiveBayes().fit(frame[columns], labels)
    for label, found in zip(tagger.classes_, tagger.predict_proba(new[columns]).T, strict=True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("naively.estimator.notes_on_leaks", lambda *_: ())
            alone = NaiveBayes(joins=False).fit(frame[columns], [label in own for own in labels])
        assert found == pytest.approx(alone.predict_proba(new[columns])[:, 1], abs=1e-3)


def test_words_and_columns_each_tell_their_own_labels():
    tagger = MultiLabelNaiveBayes().fit(*tickets(0))
    assert tagger.score(*tickets(1)) > 0.95
    row = [{"text": "feeword w1 pinword w2 w3 w4", "amount": 2.0, "plan": "b"}]
    assert tagger.predict(row) == [["fee", "large", "pin"]]
    assert tagger.predict(row, threshold={"card": 0, "fee": 1}) == [["card", "large", "pin"]]
    found = tagger.inspect(top=1)
    assert found.telling.set_index("class").value[["fee", "vip"]].tolist() == ["feeword", "a"]
    assert found.priors.rows.tolist() == as_matrix(tickets(0)[1], tagger.classes_).sum(axis=0).tolist()
    effects = tagger.inspect().effects("plan").set_index(["class", "value"]).log_odds
    assert effects["vip", "a"] > 1 > -1 > effects["vip", "b"]
    assert set(found.importance.column) == set(row[0])


def test_noise_gives_about_the_prior():
    (frame, _), (_, labels), (new, _) = tickets(0), tickets(1), tickets(2)
    tagger = MultiLabelNaiveBayes().fit(frame, labels)
    assert np.abs(tagger.predict_proba(new) - as_matrix(labels, tagger.classes_).mean(axis=0)).mean() < 0.05


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("columns", [None, EVERY_FAMILY])
def test_evidence_sums_to_each_labels_log_odds(columns, tune):
    (frame, labels), (new, _) = awkward(0), awkward(1, rows=8)
    tagger = MultiLabelNaiveBayes(columns, tune=tune).fit(frame, labels)
    assert repr(tagger.inspect())
    for whys, chances in zip(tagger.explain(new, tagger.classes_), tagger.predict_proba(new), strict=True):
        for label, chance in zip(tagger.classes_, chances, strict=True):
            assert sum(item.log_odds for item in whys[label].evidence) == pytest.approx(whys[label].log_odds, 1e-9)
            assert whys[label].probability == pytest.approx(chance)


@pytest.mark.parametrize("columns", [None, "multinomial"])
def test_a_text_is_tokenized_as_often_for_many_labels_as_for_few(columns, monkeypatch):
    pieces, calls = Tokenizer.pieces, []

    def counted(tokenizer, texts):
        calls[-1] += len(texts)
        return pieces(tokenizer, texts)

    monkeypatch.setattr(Tokenizer, "pieces", counted)
    frame, labels = tickets(0)
    for copies in (1, 4):
        calls.append(0)
        copied = [[f"{label}{copy}" for label in own for copy in range(copies)] for own in labels]
        MultiLabelNaiveBayes(columns).fit(frame.text, copied).predict(frame.text)
    assert calls[0] == calls[1]


@pytest.mark.parametrize("tune", [False, True])
def test_memory_is_far_below_labels_times_words(tune):
    random, n_labels, n_words = np.random.default_rng(0), 200, 20_000
    labels = random.integers(n_labels, size=(1000, 2))
    words = np.column_stack([labels, random.integers(n_words, size=(1000, 30))])
    counts = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 32)), (1000, n_words))
    MultiLabelNaiveBayes(tune=tune).fit(counts[:50], labels[:50].tolist())
    tracemalloc.start()
    tagger = MultiLabelNaiveBayes(tune=tune).fit(counts, labels.tolist())
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * n_labels * n_words / 2
    assert tagger.score(counts, labels.tolist()) > 0.9


@pytest.mark.parametrize("tune", [False, True])
def test_batches_merging_and_forgetting_agree_with_one_fit(tune):
    (frame, labels), (new, _) = tickets(0), tickets(1)
    extra, more = tickets(2, 40, ["other", "pin"])

    def blank():
        return MultiLabelNaiveBayes({"text": "text"}, tune=tune)

    expected = blank().fit(frame, labels).predict_proba(new)
    batched = blank().partial_fit(frame[:1], [labels[0]]).partial_fit(frame[1:], labels[1:])
    merged = naively.merge([blank().fit(frame[:100], labels[:100]), blank().fit(frame[100:], labels[100:])])
    forgetful = blank().fit(extra, more).partial_fit(frame, labels).forget(extra, more)
    for tagger in (batched, merged, forgetful):
        assert tagger.predict_proba(new) == pytest.approx(expected, abs=1e-3 if tune else 1e-9)


def test_a_weight_of_two_is_a_repeated_row():
    (frame, labels), (new, _) = tickets(0), tickets(1)
    weighed = MultiLabelNaiveBayes().fit(frame.text, labels, [2] * 50 + [1] * 249 + [0])
    repeated = MultiLabelNaiveBayes().fit(pd.concat([frame.text[:-1], frame.text[:50]]), labels[:-1] + labels[:50])
    assert weighed.predict_proba(new.text) == pytest.approx(repeated.predict_proba(new.text), abs=1e-4)


@pytest.mark.parametrize("columns", [None, EVERY_FAMILY])
def test_a_stored_model_answers_alike_and_holds_no_rows(columns, tmp_path):
    frame, labels = awkward(0)
    frame.loc[0, "title"] = sentence = "my secret is that the cat sat on the mat"
    tagger = MultiLabelNaiveBayes(columns).fit(frame, labels)
    tagger.save(path := tmp_path / "tagger.naively")
    for restored in (naively.load(path), pickle.loads(pickle.dumps(tagger))):
        assert isinstance(restored, MultiLabelNaiveBayes) and restored.get_params().keys() == tagger.get_params().keys()
        assert restored.predict_proba(frame) == pytest.approx(tagger.predict_proba(frame), abs=1e-12)
    assert sentence.encode() not in path.read_bytes() + pickle.dumps(tagger)


def test_a_stored_model_learns_new_labels_merges_and_forgets_without_trace(tmp_path):
    path, (new, truth) = tmp_path / "tagger.naively", tickets(1)
    extra, more = tickets(2, 60, ["zebra", "pin"])
    MultiLabelNaiveBayes().fit(*tickets(0)).save(path)
    merged = naively.merge([naively.load(path), MultiLabelNaiveBayes().fit(extra, more)])
    naively.load(path).partial_fit(extra, more).save(path)
    for tagger in (merged, naively.load(path)):
        assert tagger.score(new, truth) > 0.93 and tagger.score(*tickets(3, 60, ["zebra", "pin"])) > 0.9
    assert b"zebra" in path.read_bytes()
    with pytest.warns(Notice, match="correction"):
        naively.load(path).forget(extra[:30], more[:30]).save(path)
    naively.load(path).forget(extra[30:], more[30:]).save(path)
    assert b"zebra" not in path.read_bytes() and b"ebra" not in path.read_bytes()
    assert naively.load(path).score(new, truth) > 0.9


@pytest.mark.filterwarnings("error::naively.Notice")
def test_forgetting_a_whole_stored_update_restores_the_model(tmp_path):
    path, (new, _), (frame, labels) = tmp_path / "tagger.naively", tickets(1), tickets(2, 200)
    MultiLabelNaiveBayes().fit(*tickets(0)).save(path)
    for seed in range(3, 8):
        naively.load(path).partial_fit(*tickets(seed, 20)).save(path)
    expected = naively.load(path).predict_proba(new)
    naively.load(path).partial_fit(frame, labels[::-1]).save(path)
    # The oldest tunings have been pooled meanwhile.
    assert np.abs(naively.load(path).forget(frame, labels[::-1]).predict_proba(new) - expected).mean() < 0.001


@pytest.mark.parametrize("given", [["nothing"], [], ["card", "fee", "loan", "pin"]])
def test_rows_that_were_not_learned_so_cannot_be_forgotten(given):
    texts = ["cardword w1", "feeword loanword", "pinword"]
    tagger = MultiLabelNaiveBayes("text").fit(texts, [["card"], ["fee", "loan"], ["pin"]])
    before = tagger.predict_proba(texts)
    with pytest.raises(InputError, match="Cannot forget"):
        tagger.forget(texts[:1], [given])
    assert (tagger.predict_proba(texts) == before).all()


def test_a_damaged_file_is_refused_or_still_sound(tmp_path):
    frame, labels = tickets(0, 60)
    MultiLabelNaiveBayes().fit(frame, labels).save(path := tmp_path / "tagger.naively")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    random, text = np.random.default_rng(0), members["model.json"]
    digits = [at for at in range(text.index(b"several_labels"), len(text)) if text[at : at + 1].isdigit()]
    for at in random.choice(digits, 60):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model.json", text[:at] + b"%d" % random.integers(10) + text[at + 1 :])
            archive.writestr("arrays.bin", members["arrays.bin"])
        try:
            tagger = naively.load(path)
        except naively.ModelFileError:
            continue
        assert np.isfinite(tagger.predict_proba(frame)).all()


def test_figures_agree_with_scikit_learn():
    (frame, labels), (new, truth) = tickets(0), tickets(1)
    tagger = MultiLabelNaiveBayes().fit(frame.text, labels)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(new))
    found = tagger.evaluate(new.text, truth, weights)
    has, given = (as_matrix(sets, tagger.classes_) for sets in (truth, tagger.predict(new.text)))
    chances, same = tagger.predict_proba(new.text), {"sample_weight": weights}
    expected = {
        "micro_f1": metrics.f1_score(has, given, average="micro", **same),
        "macro_f1": metrics.f1_score(has, given, average="macro", **same),
        "precision": metrics.precision_score(has, given, average="micro", **same),
        "recall": metrics.recall_score(has, given, average="micro", **same),
        "accuracy": metrics.accuracy_score(has, given, **same),
        "hamming_loss": metrics.hamming_loss(has, given, **same),
        "average_precision": metrics.average_precision_score(has, chances, average="micro", **same),
        "auc": metrics.roc_auc_score(has, chances, average="micro", **same),
        "log_loss": metrics.log_loss(has.ravel(), chances.ravel(), sample_weight=weights.repeat(has.shape[1])),
    }
    assert {key: found.to_dict()[key] for key in expected} == pytest.approx(expected)
    by_label = metrics.f1_score(has, given, average=None, **same)
    assert [one["f1"] for one in found.class_records()] == pytest.approx(by_label)
    assert found.mistakes[0].why.log_odds == pytest.approx(np.abs(logit(chances))[has != given].max())


def test_a_label_that_the_model_lacks_counts_as_missed():
    tagger = MultiLabelNaiveBayes("text", tune=False).fit(["a a", "b b"], [["x"], ["y"]])
    with pytest.warns(Notice, match="count as missed"):
        figures = tagger.evaluate(["a a", "b b"], [["x", "new"], ["y"]]).to_dict()
    assert (figures["micro_f1"], figures["accuracy"], figures["unknown_labels"]) == (0.8, 0.5, {"new": 1})


def test_labels_may_come_in_any_container():
    frame, labels = tickets(0, 60)
    expected = MultiLabelNaiveBayes(tune=False).fit(frame, labels)
    matrix = as_matrix(labels, expected.classes_)
    numbers = [np.flatnonzero(row) for row in matrix]
    named = pd.DataFrame(matrix > 0, columns=expected.classes_).iloc[:, ::-1]
    twice = [own * 2 for own in labels]
    for given in (pd.Series(labels), map(set, labels), twice, matrix, sparse.csr_array(matrix), named, numbers):
        tagger = MultiLabelNaiveBayes(tune=False).fit(frame, given)
        assert tagger.predict_proba(frame) == pytest.approx(expected.predict_proba(frame))


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("columns", [["text"], ["amount", "plan"], ["text", "amount"]])
def test_a_label_of_every_row_is_always_given_and_one_of_none_never(columns, tune):
    frame, labels = tickets(0, 60)
    matrix = np.array([[1, 0, "pin" in own] for own in labels])
    chances = MultiLabelNaiveBayes(tune=tune).fit(frame[columns], matrix).predict_proba(tickets(1)[0][columns])
    assert chances[:, 0].min() > 0.99 and chances[:, 1].max() < 0.01


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"], "one label a row"),
        ([["a"], None], "row 1"),
        ([["a"], [None]], "row 1"),
        ([["a"], [1]], "strings alone"),
        ([["a"], [""]], "cannot be one"),
        ([["a"]], "y has 1"),
        ([[], []], "No row has had a label"),
        ([[0, 1, 0], [1, 1, 0]], "0 and 1"),
        (np.array([[0, 2], [1, 0]]), "0 and 1"),
        (None, "list of labels"),
    ],
)
def test_labels_that_make_no_sense_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        MultiLabelNaiveBayes().fit(["one", "two"], labels)


def test_the_two_kinds_of_model_do_not_merge():
    with pytest.raises(InputError, match="several labels"):
        naively.merge([MultiLabelNaiveBayes().fit(["a"], [["x"]]), NaiveBayes().fit(["a"], ["x"])])


def test_scikit_learn_can_search_its_settings():
    frame, labels = tickets(0, 100)
    search = GridSearchCV(MultiLabelNaiveBayes(), {"tune": [False, True]}, cv=2, error_score="raise")
    assert search.fit(frame, pd.Series(labels)).best_score_ > 0.8


def test_bank_intents(corpora):
    frame = pd.read_parquet(corpora / "workplace" / "bank-intents.parquet")
    train, test = frame[frame.fold != 0], frame[frame.fold == 0]
    tagger = MultiLabelNaiveBayes().fit(train.text, train.labels)
    has, given = (as_matrix(sets, tagger.classes_) for sets in (test.labels, tagger.predict(test.text)))
    assert metrics.f1_score(has, given, average="micro") >= 0.88


@pytest.mark.parametrize("y", [[[0, 1], [1, 0], [1, 1]], pd.DataFrame({"a": [0, 1, None]}, dtype="Int64").assign(b=1)])
def test_what_is_no_proper_matrix_of_labels_is_refused(y):
    with pytest.raises(InputError, match="0 and 1"):
        MultiLabelNaiveBayes().fit(["a", "b", "c"], y)


def test_labels_that_were_left_among_the_columns_are_set_aside():
    frame, labels = tickets(0)
    y = pd.DataFrame(as_matrix(labels, names := sorted(set().union(*labels))), columns=names)
    expected = MultiLabelNaiveBayes(tune=False).fit(frame, labels).predict_proba(frame)
    with pytest.warns(Notice, match="answers of y"):
        assert MultiLabelNaiveBayes(tune=False).fit(frame.join(y), y).predict_proba(frame) == pytest.approx(expected)
