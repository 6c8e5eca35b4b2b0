"""Any Python function that gives a loss and its gradient."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective, digest
from downslope.errors import InputError


class Function(Objective):
    """Minimise `loss_and_gradient(params) -> (loss, gradient)`, such as JAX's `value_and_grad`.

    It gets an array of its own, with the shape of `start`: float32 if that is, else float64.
    Results, such as `run.params`, are flat. Overflow in it counts as an infinite loss.

    >>> import downslope as ds
    >>> bowl = Function(lambda p: (p @ p, 2 * p), [3.0, 4.0])
    >>> ds.descend(bowl, lr=0.25, steps=1).params
    array([1.5, 2. ])
    """

    def __init__(self, loss_and_gradient: Callable[[Array], Any], start: ArrayLike) -> None:
        if not callable(loss_and_gradient):
            raise InputError("Function needs a function first. For text, use Formula.")
        given = checks.floats("start", start)
        if not (given.size and np.isfinite(given).all()):
            raise InputError("start must hold at least one number, and only finite ones.")
        self.function, self.shape, self.start = loss_and_gradient, given.shape, given.flatten()
        self.value_and_gradient(self.start)  # a misfit answer is refused before any work

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        try:
            with np.errstate(all="ignore"):
                answer = self.function(self.checked(params).reshape(self.shape).copy())
        except (OverflowError, FloatingPointError):
            return math.inf, np.full_like(self.start, np.nan)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise InputError(
                "The function must return (loss, gradient). For a loss alone, wrap it in "
                "jax.value_and_grad, or type it as a Formula."
            )
        loss, gradient = (
            checks.floats("The loss", answer[0]),
            checks.floats("The gradient", answer[1]),
        )
        if loss.size != 1 or gradient.size != self.start.size:
            raise InputError(
                f"The function gave a loss of shape {loss.shape} and a gradient of shape "
                f"{gradient.shape}. Return one number, and a gradient of shape {self.shape}."
            )
        return loss.item(), self.checked(gradient.flatten())

    def checked(self, params: ArrayLike) -> Array:
        """Parameters as a flat vector. They may be given in the shape of `start`."""
        given = checks.floats("params", params)
        return super().checked(given.ravel() if given.shape == self.shape else given)

    def name_of(self, index: int) -> str:
        place = np.unravel_index(index, self.shape or (1,))
        return f"params[{', '.join(map(str, place))}]"

    def fingerprint(self) -> str:
        """A function's data cannot be seen, but a change in it shows in what the function gives."""
        return digest(*self(self.start), self.start)

    def check_gradient(self, at: ArrayLike | None = None) -> None:
        """Compare the gradient with how the loss really changes; name the components that differ.

        Without `at` it looks at the start and at a point near it, since a start of zeros or ones
        hides many mistakes. Kinks and rounding, in float32 too, are allowed for.

        >>> Function(lambda p: (p @ p, [2 * p[0], p[1]]), [3.0, 4.0]).check_gradient()
        Traceback (most recent call last):
        downslope.errors.InputError: The gradient is wrong. params[1]: given 4, measured 8.
        """
        from downslope.objectives.gradient_check import mistakes, places_near

        for point in places_near(self) if at is None else [self.checked(at)]:
            if found := mistakes(self, point):
                listed = "; ".join(
                    f"{self.name_of(index)}: given {given:.4g}, measured {measured:.4g}"
                    for index, given, measured in found
                )
                where = "" if at is not None or point is self.start else " near the start"
                raise InputError(f"The gradient is wrong{where}. {listed}.")
