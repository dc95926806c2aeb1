"""The linear correction to a text column's counts."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.svm import LinearSVC

from naively import InputError, NaiveBayes, threads
from naively.additions import correction_fitting
from naively.additions.correction import Correction
from naively.additions.correction_fitting import fit_correction
from naively.arrays import frozen
from naively.bags.vocabulary import fingerprints
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.families.blended import BlendedTokens
from naively.kernels import margins
from naively.kernels.instructions import LANES
from naively.scoring.term import RowEvidence

SOURCE = Source(("note",), Kind.TEXT)
VIEWS = BlendedTokens(split="marks"), BlendedTokens(split="marks", ngrams=(2, 2))


def spans(texts):
    return Spans.of_bytes(text.encode() for text in texts)


def corpus(n_rows=600, n_classes=3, seed=0):
    """Twelve words of noise, and three that the class favours."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows)
    hints = np.where(rng.random((n_rows, 3)) < 0.8, labels[:, None], rng.integers(n_classes, size=(n_rows, 3)))
    noise = rng.integers(1500, size=(n_rows, 12))
    return [
        " ".join([*(f"w{word}" for word in words), *(f"c{hint}x{rng.integers(8)}" for hint in own)])
        for words, own in zip(noise, hints, strict=True)
    ], labels


def fitted(texts, labels, weights=None, offsets=None):
    data = spans(texts)
    weights = np.ones(len(texts)) if weights is None else weights
    labels = Labels(frozen(labels, np.int32), max(labels) + 1, frozen(weights))
    views = [(family, family.tally(data, labels)) for family in VIEWS]
    found = fit_correction(SOURCE, data, labels, fingerprints(data), views, np.arange(len(texts)), offsets)
    return found and (found[0], found[1][..., 0])


def scores(correction, texts):
    return correction.scores(spans(texts))


def descended(n_classes, lane=margins.WHOLE, n_rows=60, n_keys=15):
    """A problem in which every key has a cell in every class: its scaled rows, labels, costs and fitted weights."""
    rng = np.random.default_rng(1)
    rows = sparse.csr_array(rng.random((n_rows, n_keys)) < 0.3)
    labels, costs, squares = rng.integers(n_classes, size=n_rows), rng.uniform(0.5, 2, n_rows), rng.random(n_keys)
    sums, duals = np.zeros((n_keys * n_classes, LANES), np.float32), np.zeros((n_rows, LANES, n_classes), np.float32)
    given = frozen(rows.indptr, np.int64), frozen(rows.indices, np.int32), np.tile(np.arange(n_rows), 300)
    by_row = np.arange(n_rows, dtype=np.int32) % margins.FOLDS, frozen(labels, np.int32), costs
    cells = np.arange(n_keys + 1) * n_classes, np.tile(np.arange(n_classes, dtype=np.int32), n_keys)
    no_offsets, in_all_folds = frozen(np.empty((0, n_classes))), np.full(len(sums), margins.WHOLE, np.uint8)
    by_lane = np.tile(squares[:, None], LANES).astype(np.float32)
    margins.descend(*given, *by_row, no_offsets, *cells, by_lane, sums, in_all_folds, duals)
    scaled = rows.toarray() * np.sqrt(squares) * (0.25 + rows @ squares)[:, None] ** -0.625
    is_taught = by_row[0] != lane
    return (
        scaled[is_taught],
        labels[is_taught],
        costs[is_taught],
        sums[:, lane].reshape(n_keys, n_classes) * np.sqrt(squares)[:, None],
    )


@pytest.mark.parametrize("lane", range(LANES))
def test_two_classes_get_the_weights_of_a_linear_svm(lane):
    rows, labels, costs, weights = descended(2, lane)
    peer = LinearSVC(fit_intercept=False, tol=1e-10).fit(rows, labels, sample_weight=costs)
    assert weights[:, 1] == pytest.approx(peer.coef_[0], abs=1e-5)


def test_many_classes_get_the_least_squared_hinge():
    rows, labels, costs, weights = descended(4)
    is_own = np.eye(4, dtype=bool)[labels]

    def loss(flat):
        sums = rows @ flat.reshape(weights.shape)
        shortfalls = np.maximum(2 + sums - sums[is_own][:, None], 0) * ~is_own
        return flat @ flat + costs @ (shortfalls**2).sum(axis=1)

    assert weights.ravel() == pytest.approx(optimize.minimize(loss, np.zeros(weights.size)).x, abs=1e-3)


def test_held_out_scores_foretell_the_accuracy_on_new_rows():
    texts, labels = corpus(3000)
    correction, held_out = fitted(texts[:1500], labels[:1500])
    accuracy = np.mean(scores(correction, texts[1500:]).argmax(axis=1) == labels[1500:])
    assert accuracy > 0.85
    assert np.mean(held_out.argmax(axis=1) == labels[:1500]) == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("change", ["{text}", "{text} ", "Fwd: {text}", "{text} {number}"])
def test_near_copies_do_not_vouch_for_shuffled_labels(change):
    texts, labels = corpus(n_classes=2)
    rng = np.random.default_rng(2)
    labels = np.tile(rng.permutation(labels), 3)
    _, held_out = fitted([change.format(text=text, number=rng.integers(1000)) for text in texts * 3], labels)
    assert np.mean(held_out.argmax(axis=1) == labels) == pytest.approx(0.5, abs=0.06)


def test_a_stock_answer_with_mixed_labels_is_left_to_the_counts():
    texts, labels = corpus(n_classes=2)
    stock, new = "no comment c0x1 c0x2", corpus(n_classes=2, seed=1)[0]
    correction, _ = fitted([*texts, stock, stock], [*labels, 0, 1], np.append(np.ones(len(texts)), [700, 300]))
    # Either label alone would be pushed to 1.
    assert np.abs(scores(correction, [stock])).max() < 0.25
    assert (
        np.mean(scores(correction, new).argmax(axis=1) == scores(fitted(texts, labels)[0], new).argmax(axis=1)) > 0.95
    )


def test_order_threads_and_the_scale_of_weights_change_nothing(monkeypatch):
    texts, labels = corpus()
    rng = np.random.default_rng(3)
    weights, order = rng.integers(1, 9, len(texts)).astype(float), rng.permutation(len(texts))
    monkeypatch.setenv("NAIVELY_THREADS", "1")
    correction, held_out = fitted(texts, labels, weights)
    monkeypatch.setenv("NAIVELY_THREADS", "3")
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 100)
    other, shuffled = fitted([texts[row] for row in order], labels[order], 1e-7 * weights[order])
    assert shuffled == pytest.approx(held_out[order], abs=1e-6)
    assert scores(other, texts) == pytest.approx(scores(correction, texts), abs=1e-6)


def test_it_learns_nothing_that_earlier_scores_already_get_right():
    texts, labels = corpus()
    correction, held_out = fitted(texts, labels, offsets=3 * np.eye(3)[labels])
    assert not held_out.any() and not scores(correction, texts).any()


def test_a_word_that_one_row_has_is_not_kept():
    texts, labels = corpus()
    correction, _ = fitted(
        [*texts, "swordfish w1", "twice w1", "twice w2"], [*labels, 0, 0, 0], np.r_[[1.0] * 600, 9, 1, 1]
    )
    words = correction.describe()["arrays"]["words"].tobytes()
    assert b"twice" in words and b"swordfish" not in words


def test_a_large_problem_is_fitted_on_fewer_rows_and_tokens(monkeypatch):
    texts, labels = corpus(1500)
    monkeypatch.setattr(correction_fitting, "_MOST_WORK", 500_000)
    monkeypatch.setattr(correction_fitting, "_MOST_CELLS", 500)
    correction, held_out = fitted([*texts, ""], [*labels, 0])
    assert correction.rows.sum() < 600 and len(correction.sums) <= 500
    assert np.mean(held_out[:-1].argmax(axis=1) == labels) > 0.85
    assert not held_out[-1].any()


@pytest.mark.parametrize(
    ("texts", "labels"),
    [(["a b", "a c"], [0, 1]), (["a b"] * 20, [0] * 20), ([""] * 20, [0, 1] * 10), (list("abcdefghijkl"), [0, 1] * 6)],
)
def test_too_little_to_go_on_gives_no_correction(texts, labels):
    assert fitted(texts, labels) is None


def test_the_words_of_an_explanation_add_up_to_the_weighted_score():
    texts, labels = corpus()
    correction, _ = fitted(texts, labels)
    (term,) = correction.terms(np.array([0.7]))
    found = RowEvidence(0, contrast := np.array([1.0, -1.0, 0.0]))
    term.explain(spans(texts[:1]), found)
    evidence = found.texts["note"].evidence
    assert set(evidence) == set(texts[0].split())
    assert sum(evidence.values()) == pytest.approx(0.7 * scores(correction, texts[:1])[0] @ contrast)


def test_scores_follow_their_classes_to_new_places():
    texts, labels = corpus()
    correction, _ = fitted(texts, labels)
    widened = scores(correction.with_classes(np.array([3, 0, 2]), 4), texts)
    assert widened[:, [3, 0, 2]] == pytest.approx(scores(correction, texts)) and not widened[:, 1].any()
    narrowed = scores(correction.with_classes(np.array([1, -1, 0]), 2), texts)
    assert np.mean(narrowed.argmax(axis=1)[labels != 1] == (labels[labels != 1] == 0)) > 0.95


def test_stored_arrays_give_the_same_scores():
    texts, labels = corpus()
    correction, _ = fitted(texts, labels)
    assert (scores(Correction.restore(correction.describe(), np.array, 3), texts) == scores(correction, texts)).all()


@pytest.mark.parametrize("name", ["indptr", "classes", "counts", "words", "word_offsets", "rows", "sums", "sizes"])
def test_damaged_arrays_are_refused(name):
    stored = fitted(*corpus())[0].describe()
    stored["arrays"][name] = stored["arrays"][name][:-1]
    with pytest.raises(ValueError):
        Correction.restore(stored, np.array, 3)


def test_text_is_the_textbook_reading_without_tuning():
    rows = [{"note": note} for note in ("1 1 2", "3")]
    model = NaiveBayes({"note": "text"}, tune=False).fit(rows, [0, 1])
    assert model.predict_proba([{"note": "1"}])[0] == pytest.approx([2 / 3, 1 / 3])


def test_text_takes_no_options():
    with pytest.raises(InputError, match='"text" has no option "ngrams"'):
        NaiveBayes("text(ngrams=2)").fit(["a", "b"], [0, 1])
