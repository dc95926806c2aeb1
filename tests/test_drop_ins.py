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
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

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
