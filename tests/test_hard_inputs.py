"""Inputs that break other libraries."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from known import EVERY_FAMILY, mixed_table
from scipy import sparse

import naively
import naively.sklearn
from naively import InputError, Multinomial, NaiveBayes, Notice


@pytest.fixture
def make():
    return lambda *arguments, **options: NaiveBayes(*arguments, tune=False, **options)


both_ways = pytest.mark.parametrize("tune", [False, True])


@both_ways
def test_unseen_category_leaves_the_prior(tune):
    model = NaiveBayes(tune=tune).fit([{"letter": letter} for letter in "aaab"], [0, 0, 0, 1])
    assert model.predict_proba([{"letter": "c"}])[0] == pytest.approx([0.75, 0.25])


def test_a_wide_column_does_not_drown_a_narrow_one(make):
    model = make("gaussian").fit([[0.001, 0], [0.002, 1e6], [0.008, 0], [0.009, 1e6]], [0, 0, 1, 1])
    assert model.predict_proba([[0.009, 5e5]])[0, 1] > 0.999


@both_ways
@pytest.mark.parametrize("family", ["gaussian", None])
def test_a_stream_of_single_rows(family, tune):
    X, y = [[0], [1], [2], [10]], [0, 0, 0, 1]
    streamed = NaiveBayes(family, tune=tune)
    for row, label in zip(X, y, strict=True):
        streamed.partial_fit([row], [label])
    assert streamed.predict_proba([[1]]) == pytest.approx(NaiveBayes(family, tune=tune).fit(X, y).predict_proba([[1]]))
    assert streamed.predict([[1], [10]]).tolist() == [0, 1]


@both_ways
@pytest.mark.parametrize("family", ["gaussian", None])
def test_a_constant_column(family, tune):
    assert NaiveBayes(family, tune=tune).fit([[1.0]] * 4, [0, 1, 1, 1]).predict_proba([[1.0]])[0] == pytest.approx(
        [0.25, 0.75]
    )


@both_ways
@pytest.mark.parametrize("family", ["gaussian", None])
def test_a_far_query(family, tune):
    model = NaiveBayes(family, tune=tune).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    assert model.predict([[20], [1e300], [-1e300]]).tolist() == [1, 1, 0]


def test_float32_with_a_large_mean(make):
    random = np.random.default_rng(0)
    y = random.integers(2, size=1_000_000)
    X = (10_000 + 4 * y + random.normal(size=len(y))).astype(np.float32)[:, None]
    single, double = (make("gaussian").fit(values, y) for values in (X, X.astype(np.float64)))
    assert single.predict_proba(X[:1000]) == pytest.approx(double.predict_proba(X[:1000]))
    assert single.score(X, y) == pytest.approx(0.977, abs=0.002)  # two deviations to the boundary


def test_no_smoothing(make):
    model = make("multinomial", alpha=0).fit([[2, 0], [0, 2]], [0, 1])
    assert model.predict_proba([[0, 1], [1, 1]]) == pytest.approx(np.array([[0, 1], [0.5, 0.5]]))


def test_a_label_in_another_case_is_its_own_class(make):
    model = make().partial_fit(["hello", "prize"], ["ham", "spam"])
    with pytest.warns(Notice, match='"Spam", "spam" differ only in case'):
        model.partial_fit(["winner"], ["Spam"])
    assert dict(zip(model.classes_, model.class_count_, strict=True)) == {"Spam": 1, "ham": 1, "spam": 1}


def test_integer_labels_stay_integers(make):
    model = make().partial_fit(["a"], [0]).partial_fit(["b", "a"], np.array([1, 0]))
    assert model.classes_.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"type number .* type str"):
        model.partial_fit(["a"], ["0"])
    assert model.class_count_.tolist() == [2, 1]


def test_unseen_words_leave_the_prior_unless_asked(make):
    texts, labels = ["the long report " * 30 + "today", "cheap pills now"], ["ham", "spam"]
    assert make().fit(texts, labels).predict_proba(["x y z"])[0] == pytest.approx([0.5, 0.5])
    assert NaiveBayes().fit(texts, labels).predict_proba(["", "ฟ"])[:, 0] == pytest.approx(0.5)
    # The words seen once make the unknown token: 1 of ham's 91 words and 3 of spam's 3, in a vocabulary of 4.
    ham, spam = (2 / 95) ** 3, (4 / 7) ** 3
    asked = make(Multinomial(unknown=True)).fit(texts, labels)
    assert asked.predict_proba(["x y z"])[0, 0] == pytest.approx(ham / (ham + spam))


@both_ways
def test_one_class(tune):
    model = NaiveBayes(tune=tune).fit([{"n": 1.0, "c": "a"}, {"n": 2.0, "c": "b"}], ["only"] * 2)
    assert model.predict_proba([{"n": 9.0, "c": "z"}]).tolist() == [[1.0]]


def test_a_thousand_columns(make):
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = random.normal(y[:, None], 1, (60, 1000))
    assert make().fit(X, y).predict_proba(X)[np.arange(60), y] == pytest.approx(1)


def test_postcodes_are_two_levels(make):
    model = make("categorical").fit([[10001], [10001], [94110]], [0, 0, 1])
    first, second = 2 / 3 * 3 / 4, 1 / 3 * 1 / 3
    assert model.predict_proba([[10001]])[0, 0] == pytest.approx(first / (first + second))


@both_ways
def test_a_frame_of_one_text_column(tune):
    model = NaiveBayes(tune=tune).fit(pd.DataFrame({"review": ["really good", "really bad"]}), ["up", "down"])
    assert model.predict(pd.DataFrame({"review": ["so good", "so bad"]})).tolist() == ["up", "down"]


@pytest.mark.parametrize(
    ("first", "second", "query"),
    [
        ("今天的足球比赛很精彩", "股票市场大幅下跌", "我喜欢足球"),
        ("วันนี้การแข่งขันฟุตบอลสนุกมาก", "ตลาดหุ้นตกลงอย่างหนัก", "ฉันชอบฟุตบอล"),
        ("किताब अच्छी है", "कुतुब कातिब बुत", "मेरी किताब"),
    ],
)
def test_other_scripts(make, first, second, query):
    assert make().fit([first, second], [0, 1]).predict_proba([query])[0, 0] > 0.6


def test_composed_and_decomposed_are_one(make):
    decomposed = unicodedata.normalize("NFD", "café")
    for family in ("multinomial", "categorical"):
        model = make(family).fit(["café", "cafe"], [0, 1])
        assert model.predict_proba([decomposed])[0] == pytest.approx([2 / 3, 1 / 3])


def test_titanic_as_it_is(make, corpora):
    frame = pd.read_csv(corpora / "as-published/titanic.csv")
    X, y = frame.drop(columns="Survived"), frame.Survived
    with pytest.warns(Notice, match='"PassengerId" looks like an id'):
        model = make().fit(X[:600], y[:600])
    assert model.columns_["PassengerId"] == "ignore"
    assert model.score(X[600:], y[600:]) > 0.75


@pytest.mark.parametrize("name", ["NaiveBayes", "MultinomialNB", "BernoulliNB", "ComplementNB"])
@pytest.mark.parametrize("index", [50_000_000, -3])
def test_a_sparse_matrix_with_an_index_outside_its_shape_is_refused(name, index):
    model = getattr(naively if name == "NaiveBayes" else naively.sklearn, name)()
    good = sparse.csr_array(np.eye(4))
    bad = good.copy()
    bad.indices[-1] = index
    with pytest.raises(ValueError, match="sparse"):
        model.fit(bad, [0, 1, 0, 1])
    with pytest.raises(ValueError, match="sparse"):
        model.fit(good, [0, 1, 0, 1]).predict(bad)


@pytest.mark.parametrize("tune", [False, True])
def test_predicting_while_another_thread_learns_gives_the_answer_before_or_after(tune):
    batches = [(X, [f"{label} {step}" for label in y]) for step in range(8) for X, y in [mixed_table(step, rows=40)]]
    query, alone = batches[0][0][:10], NaiveBayes(EVERY_FAMILY, tune=tune)
    expected = {(answer := alone.partial_fit(*batch).predict_proba(query)).shape: answer for batch in batches}
    model, seen = NaiveBayes(EVERY_FAMILY, tune=tune).fit(*batches[0]), []
    with ThreadPoolExecutor(1) as pool:
        for batch in batches[1:]:
            learning = pool.submit(model.partial_fit, *batch)
            seen.append(model.predict_proba(query))
            while not learning.done():
                seen.append(model.predict_proba(query))
            seen.append(learning.result().predict_proba(query))
    for answer in seen:
        assert answer == pytest.approx(expected[answer.shape], abs=1e-9)
