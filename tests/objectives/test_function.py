"""A Python function as an objective, and the check of its gradient."""

import math

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import downslope as ds


def test_a_function_is_minimised_and_measured():
    valley = ds.Function(lambda p: (rosen(p), rosen_der(p)), [-1.2, 1])
    run = ds.descend(valley)
    np.testing.assert_allclose(run.params, [1, 1], rtol=1e-7)
    sharpest = np.linalg.eigvalsh([[802, -400], [-400, 200]])[1]
    assert ds.curvature(valley, at=run).largest == pytest.approx(sharpest, rel=1e-6)


def test_it_gets_an_array_of_its_own_in_the_shape_of_the_start():
    def spoiling(params):
        assert (params.shape, params.dtype) == ((2, 2), np.float32)
        params -= 3
        return (params**2).sum(), 2 * params

    run = ds.descend(ds.Function(spoiling, np.zeros((2, 2), np.float32)), lr=0.25, steps=1)
    assert run.params.tolist() == [1.5] * 4


def test_overflow_is_divergence_but_any_other_error_passes_through():
    steep = ds.Function(lambda p: (math.cosh(p[0]), [math.sinh(p[0])]), [3.0])
    assert ds.descend(steep, lr=1, steps=20).diagnosis.verdict == "diverged"
    with pytest.raises(KeyError):
        ds.descend(ds.Function(lambda p: ({1: 1.0}[p[0]], p), [1.0]), lr=0.1, steps=2)


@pytest.mark.parametrize(
    ("function", "words"),
    [(rosen, "must return"), (lambda p: (p, p), "loss of shape"), ("x^2", "use Formula")],
)
def test_a_misfit_answer_is_refused(function, words):
    with pytest.raises(ds.InputError, match=words):
        ds.Function(function, [1.0, 2.0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(5))
def test_the_check_passes_a_true_gradient_and_names_a_wrong_component(seed, dtype):
    rng = np.random.default_rng(seed)
    size = [2, 5, 30, 30, 600][seed]
    start, wrong = rng.uniform(1.5, 3, size).astype(dtype), rng.integers(size)
    ds.Function(lambda p: (rosen(p), rosen_der(p)), start).check_gradient()
    factors = np.where(np.arange(size) == wrong, 2, 1)
    with pytest.raises(ds.InputError, match=rf"wrong\. params\[{wrong}\]: given [^;]*$"):
        ds.Function(lambda p: (rosen(p), factors * rosen_der(p)), start).check_gradient()


def test_the_check_allows_a_kink_and_sees_past_a_start_of_zeros():
    ds.Function(lambda p: (abs(p).sum(), np.where(p < 0, -1, 1)), [0, 1]).check_gradient()
    with pytest.raises(ds.InputError, match="near the start"):
        ds.Function(lambda p: (p @ p, p), [0, 0]).check_gradient()
