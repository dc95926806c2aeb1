import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import naive_bayes as theirs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from naively import sklearn as ours

X, Y = load_digits(return_X_y=True)
CASES = [
    *((name, {}) for name in ours.__all__),
    ("GaussianNB", {"var_smoothing": 0.1, "priors": [0.1] * 10}),
    ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 64), "fit_prior": False}),
    ("ComplementNB", {"norm": True}),
    ("BernoulliNB", {"binarize": 7.0, "alpha": 0.2}),
    ("CategoricalNB", {"min_categories": 20}),
]


@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("holder", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_answers_and_attributes_are_scikit_learns(name, options, holder):
    data = holder(X) if holder is not sparse.csr_array or name not in ("GaussianNB", "CategoricalNB") else X.astype(int)
    mine, other = (getattr(module, name)(**options).fit(data, Y) for module in (ours, theirs))
    assert_allclose(
        pickle.loads(pickle.dumps(mine)).predict_joint_log_proba(data), other.predict_joint_log_proba(data), rtol=1e-8
    )
    for attribute in (attribute for attribute in vars(other) if attribute.endswith("_")):
        found, expected = (
            np.hstack(value) if isinstance(value, list) else value
            for value in (getattr(mine, attribute), getattr(other, attribute))
        )
        assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [-1, 0, 2, 0.5, np.inf, np.nan, True, np.False_, None, "yes", [1.0]], ids=repr)
@pytest.mark.parametrize("name", ours.__all__)
def test_the_same_parameters_are_refused(name, value):
    def is_refused(module, parameter):
        try:
            getattr(module, name)(**{parameter: value}).fit([[1], [2]], [0, 0])
        except (ValueError, TypeError) as error:
            return f"The '{parameter}' parameter of {name} must be" in str(error)
        return False

    parameters = list(getattr(ours, name)().get_params())
    assert [is_refused(ours, one) for one in parameters] == [is_refused(theirs, one) for one in parameters]


def test_in_scikit_learns_tools():
    def chances(module):
        search = GridSearchCV(
            make_pipeline(MaxAbsScaler(), module.MultinomialNB()), {"multinomialnb__alpha": [0.1, 90]}, cv=3
        )
        return CalibratedClassifierCV(search, cv=3).fit(X, Y).predict_proba(X)

    assert_allclose(chances(ours), chances(theirs), atol=1e-5)


def test_where_scikit_learn_crashes_or_is_wrong():
    assert ours.CategoricalNB().fit([[0], [0], [0], [1]], [0, 0, 0, 1]).predict_proba([[2]])[0] == pytest.approx(
        [0.75, 0.25]
    )
    narrow = ours.GaussianNB().fit([[0.001, 0], [0.002, 1e6], [0.008, 0], [0.009, 1e6]], [0, 0, 1, 1])
    assert narrow.predict_proba([[0.009, 5e5]])[0, 1] > 0.999
    assert ours.GaussianNB().fit([[1.0]] * 4, [0, 1, 1, 1]).predict_proba([[1.0]])[0] == pytest.approx([0.25, 0.75])
    assert ours.MultinomialNB(alpha=0).fit([[2, 0], [0, 2]], [0, 1]).predict_proba([[0, 1]])[0] == pytest.approx([0, 1])
    streamed = ours.GaussianNB()
    for value, label in ((0, 0), (1, 0), (2, 0), (10, 1)):
        streamed.partial_fit([[value]], [label], [0, 1])
    assert streamed.predict_proba([[1]])[0] == pytest.approx([1, 0])
    with pytest.raises(ValueError, match="Spam"):
        ours.MultinomialNB().partial_fit([[1]], ["ham"], ["ham", "spam"]).partial_fit([[1]], ["Spam"])


def test_scikit_learns_own_tests(tmp_path):
    (tmp_path / "swap.py").write_text(
        "import sklearn.naive_bayes as theirs, naively.sklearn as ours\n"
        "vars(theirs).update({name: getattr(ours, name) for name in ours.__all__})\n"
    )
    tests = Path(sklearn.__file__).parent / "tests/test_naive_bayes.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "swap", "-p", "no:cacheprovider", tests]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    # The first calls a private method. The second expects a failed fit to have half replaced the model.
    assert set(re.findall(r"FAILED .*::(\w+)", output)) <= {
        "test_gnb_check_update_with_no_data",
        "test_discretenb_provide_prior",
    }, output[-3000:]
    assert int(re.search(r"(\d+) passed", output)[1]) > 60


ODD_TYPES = [np.float16, np.longdouble, ">f2", ">f4", ">f8", ">i2", ">i8", ">u4", np.uint64, bool]
SMALL = np.random.default_rng(0).poisson(0.7 + Y[:300, None] / 20, (300, 12)).astype(float)


def both(name, **options):
    return [getattr(module, name)(**options) for module in (ours, theirs)]


def assert_alike(mine, other, data=SMALL):
    assert_allclose(mine.predict_joint_log_proba(data), other.predict_joint_log_proba(data), rtol=1e-6)


@pytest.mark.parametrize("holder", [np.array, pd.DataFrame])
@pytest.mark.parametrize("dtype", ODD_TYPES, ids=str)
@pytest.mark.parametrize("name", ours.__all__)
def test_any_type_of_number_gives_the_answers_of_its_values(name, dtype, holder):
    mine, other = both(name)
    odd, weights = SMALL.astype(dtype), 1 + Y[:300] % 2
    mine.fit(holder(odd), Y[:300].astype(">i4"), weights.astype(">f2"))
    other.fit(odd.astype(float), Y[:300], weights)
    assert_allclose(mine.predict_proba(holder(odd)), other.predict_proba(odd.astype(float)), atol=1e-9)


@pytest.mark.parametrize("name", ["MultinomialNB", "ComplementNB", "BernoulliNB"])
def test_a_sparse_matrix_of_long_doubles(name):
    data = sparse.csr_array(SMALL.astype(np.longdouble))
    assert_alike(*(model.fit(data, Y[:300]) for model in both(name)), data)


@pytest.mark.parametrize("dtype", [np.float16, np.longdouble, ">f8"], ids=str)
@pytest.mark.parametrize("name", ours.__all__)
def test_a_gap_is_refused_in_any_type(name, dtype):
    with pytest.raises(ValueError, match="NaN"):
        getattr(ours, name)().fit(np.array([[1], [np.nan]], dtype), [0, 1])


@pytest.mark.parametrize("holder", [np.array, lambda rows: pd.DataFrame(rows).add_prefix("x")])
@pytest.mark.parametrize(
    "refit", [(np.full((2, 3), np.nan), [0, 1]), (np.ones((2, 3)), [0]), (pd.DataFrame({"a": [1, 2]}), [0.5, 0.7])]
)
@pytest.mark.parametrize("name", ours.__all__)
def test_a_failed_refit_changes_nothing(name, refit, holder):
    data = holder(SMALL)
    mine, other = (model.fit(data, Y[:300]) for model in both(name))
    with pytest.raises(ValueError):
        mine.fit(*refit)
    assert_alike(mine, other, data)
    assert_alike(mine.partial_fit(data, Y[:300]), other.partial_fit(data, Y[:300]), data)


@pytest.mark.parametrize("name", ours.__all__)
def test_a_failed_first_fit_leaves_it_unfitted(name):
    model = getattr(ours, name)()
    with pytest.raises(ValueError):
        model.fit(np.ones((2, 3)), [0])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def fitted_arrays(name):
    model = getattr(theirs, name)().fit(SMALL, Y[:300])
    return {
        key: value for key, value in vars(model).items() if key.endswith("_") and isinstance(value, np.ndarray | list)
    }


EDITS = [
    (name, key) for name in ours.__all__ for key in fitted_arrays(name) if key not in ("classes_", "n_categories_")
]


@pytest.mark.parametrize("has_predicted", [False, True])
@pytest.mark.parametrize("is_in_place", [False, True])
@pytest.mark.parametrize(("name", "attribute"), EDITS)
def test_an_edited_attribute_counts_as_it_does_in_scikit_learn(name, attribute, is_in_place, has_predicted):
    models = [model.fit(SMALL, Y[:300]) for model in both(name)]
    inputs = [SMALL] if name in ("GaussianNB", "CategoricalNB") else [SMALL, sparse.csr_array(SMALL)]
    for model in models:
        held = getattr(model, attribute) if is_in_place else copy.deepcopy(getattr(model, attribute))
        for data in inputs * has_predicted:
            model.predict(data)
        held[1] *= 1.5
        if not is_in_place:
            setattr(model, attribute, held)
    for data in inputs:
        assert_alike(*models, data)
    if (name, attribute) != ("BernoulliNB", "feature_count_"):  # more than all its rows would have the feature
        assert_alike(*(model.partial_fit(SMALL, Y[:300]) for model in models))


@pytest.mark.parametrize("name", ours.__all__)
def test_a_model_that_is_set_by_hand_predicts_and_learns(name):
    models = both(name)
    for model in models:
        for attribute, value in fitted_arrays(name).items():
            setattr(model, attribute, value)
    models[1].n_features_in_ = SMALL.shape[1]
    assert_alike(*models)
    with pytest.raises(ValueError, match="shape"):
        models[0].predict(X)
    assert_alike(*(model.partial_fit(SMALL, Y[:300]) for model in models))


@pytest.mark.parametrize("name", ours.__all__)
def test_attributes_that_do_not_fit_together_are_refused(name):
    model = getattr(ours, name)().fit(SMALL, Y[:300])
    model.classes_ = np.arange(50)
    with pytest.raises(ValueError, match="shape"):
        model.predict(SMALL)
    with pytest.raises(ValueError):
        model.partial_fit(SMALL, Y[:300])


@pytest.mark.parametrize("name", ["MultinomialNB", "ComplementNB", "BernoulliNB"])
def test_the_state_that_the_first_release_pickled_still_predicts(name):
    X, y = [[2, 0, 1], [0, 2, 0], [1, 1, 3]], [0, 1, 1]
    expected = getattr(theirs, name)().fit(X, y)
    loaded = getattr(ours, name)()
    kept = "n_features_in_", "class_count_", "class_log_prior_", "feature_count_", "classes_"
    loaded.__setstate__({key: getattr(expected, key) for key in kept} | {"_alpha": 1.0, "_derived": {}})
    assert_allclose(loaded.predict_proba(X), expected.predict_proba(X))
