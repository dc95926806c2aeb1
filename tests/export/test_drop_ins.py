"""The drop-in classes in onnxruntime, against scikit-learn's own."""

import numpy as np
import pytest
from sklearn import naive_bayes
from sklearn.exceptions import NotFittedError

import naively.sklearn

RANDOM = np.random.default_rng(0)
Y = np.array(["ant", "bee", "cow"])[places := RANDOM.integers(3, size=200)]
X = RANDOM.poisson(RANDOM.gamma(2, 1, (3, 6))[places]).astype(float)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GaussianNB", {}),
        ("GaussianNB", {"priors": [0.5, 0.3, 0.2]}),
        ("MultinomialNB", {"alpha": 0.3}),
        ("ComplementNB", {"norm": True}),
        ("BernoulliNB", {"binarize": 2.0}),
        ("BernoulliNB", {"binarize": None}),
        ("CategoricalNB", {"fit_prior": False}),
    ],
)
def test_graph_answers_as_scikit_learn_does(session_of, name, options):
    rows = np.minimum(X, 1) if options == {"binarize": None} else X
    ours, theirs = (getattr(module, name)(**options).fit(rows, Y) for module in (naively.sklearn, naive_bayes))
    labels, probabilities = session_of(ours).run(["label", "probabilities"], {"X": rows})
    np.testing.assert_allclose(probabilities, theirs.predict_proba(rows), rtol=0, atol=1e-9)
    assert labels.tolist() == theirs.predict(rows).tolist()


def test_an_unseen_category_adds_no_evidence(session_of):
    model = naively.sklearn.CategoricalNB().fit([[0], [0], [0], [1]], [5, 5, 5, 7])
    labels, probabilities = session_of(model).run(None, {"X": np.array([[2.0], [1e30]])})
    assert labels.tolist() == [5, 5] and probabilities == pytest.approx(np.array([[0.75, 0.25]] * 2))


def test_graph_follows_an_edited_attribute(session_of):
    model = naively.sklearn.MultinomialNB().fit([[1, 0], [0, 1]], [0, 1])
    model.feature_log_prob_ = np.log([[0.9, 0.1], [0.1, 0.9]])
    assert session_of(model).run(None, {"X": np.array([[1.0, 0]])})[1][0] == pytest.approx([0.9, 0.1])


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        naively.sklearn.GaussianNB().to_onnx(tmp_path / "model.onnx")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1, -0.5])
@pytest.mark.parametrize("name", naively.sklearn.__all__)
def test_graph_refuses_what_scikit_learn_does(session_of, name, value):
    session, rows = session_of(getattr(naively.sklearn, name)().fit(X, Y)), X[:3].copy()
    # scikit-learn cuts a category to a whole number before it looks at the sign.
    rows[1, 2] = np.floor(value) if name == "CategoricalNB" else value
    try:
        expected = getattr(naive_bayes, name)().fit(X, Y).predict_proba(rows)
    except ValueError:
        for output in "label", "probabilities":
            with pytest.raises(Exception, match="X has NaN or infinity"):
                session.run([output], {"X": rows})
    else:
        np.testing.assert_allclose(session.run(None, {"X": rows})[1], expected, rtol=0, atol=1e-9)
