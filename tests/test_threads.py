"""Sharing the cores."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from naively import NaiveBayes, threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="this NumPy's matrix library has no threads to limit")
def test_the_matrix_library_gets_its_threads_back():
    X = np.random.default_rng(0).normal(size=(20_000, 10))
    with threadpool_limits(2):
        with threads.without_blas_threads:
            NaiveBayes().fit(X, X[:, 0] > X[:, 1]).predict(X)
            assert 1 in blas_threads()
        assert blas_threads() == {2}


def test_two_jobs_run_at_once_and_pass_on_a_failure(monkeypatch):
    monkeypatch.setenv("NAIVELY_THREADS", "2")
    meeting = threading.Barrier(2, timeout=60)
    assert sorted(threads.beside(meeting.wait, meeting.wait, np.inf)) == [0, 1]
    with pytest.raises(ZeroDivisionError):
        threads.beside(lambda: 1, lambda: 1 / 0, np.inf)
