"""Update rules. They follow PyTorch, defaults included, so a rate carries over.

A rule takes a weight, its gradient and two memories that start at zero, and returns the new
weight and memories. The engine compiles it; it also runs on NumPy arrays as it stands:

>>> SGD().rule(5.0, 4.0, 0.0, 0.0, rate=0.1, step=1)[0]
4.6
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from downslope.engine.named import Named
from downslope.engine.native.words import Lanes, compiled, sqrt

Update = tuple[Lanes, Lanes, Lanes]


@dataclass(frozen=True)
class Optimizer(Named):
    """How a gradient becomes a step. The rate and its schedule are given apart from it."""

    kind = "optimizer"
    known: ClassVar[dict[str, Any]] = {}
    memories: ClassVar[tuple[str, ...]] = ()  # what the rule keeps between steps
    usual_rate: ClassVar[float] = 0.01
    adaptive: ClassVar[bool] = False  # whether steps are divided by the gradient's recent size

    def rule(
        self, weight: Lanes, gradient: Lanes, _: Lanes, __: Lanes, /, rate: float, step: float
    ) -> Update:
        raise NotImplementedError

    @property
    def stability(self) -> float | None:
        """On a quadratic, descent is stable while rate x largest curvature is below this.

        For an adaptive rule that holds for the curvature after its division, not for the loss's.
        """
        return 2.0


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain descent: a step against the gradient."""

    name = "sgd"

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, _: Lanes, __: Lanes, rate: float, step: float
    ) -> Update:
        return weight - rate * gradient, _, __


@dataclass(frozen=True)
class Momentum(Optimizer):
    """Descent with a velocity. The rate is applied outside it, where Keras applies it inside."""

    name = "momentum"
    memories = ("velocity",)
    momentum: float = 0.9

    def __post_init__(self) -> None:
        self._check("momentum", least=0, below=1)

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, velocity: Lanes, _: Lanes, rate: float, step: float
    ) -> Update:
        velocity = self.momentum * velocity + gradient
        return weight - rate * velocity, velocity, _

    @property
    def stability(self) -> float:
        return 2 + 2 * self.momentum


@dataclass(frozen=True)
class Nesterov(Momentum):
    """Momentum that steps along where the velocity is about to point."""

    name = "nesterov"

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, velocity: Lanes, _: Lanes, rate: float, step: float
    ) -> Update:
        velocity = self.momentum * velocity + gradient
        return weight - rate * (gradient + self.momentum * velocity), velocity, _

    @property
    def stability(self) -> float:
        return (2 + 2 * self.momentum) / (1 + 2 * self.momentum)


@dataclass(frozen=True)
class AdaGrad(Optimizer):
    """Each weight's step shrinks with all the gradient that it has seen."""

    name = "adagrad"
    memories = ("sum of squares",)
    adaptive = True
    eps: float = 1e-10

    def __post_init__(self) -> None:
        self._check("eps", above=0)

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, squares: Lanes, _: Lanes, rate: float, step: float
    ) -> Update:
        squares = squares + gradient * gradient
        return weight - rate * gradient / (sqrt(squares) + self.eps), squares, _


@dataclass(frozen=True)
class RMSProp(Optimizer):
    """Each weight's step is divided by its gradient's recent size. eps is outside the root."""

    name = "rmsprop"
    memories = ("mean square",)
    adaptive = True
    alpha: float = 0.99
    eps: float = 1e-8

    def __post_init__(self) -> None:
        self._check("alpha", least=0, below=1)
        self._check("eps", above=0)

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, square: Lanes, _: Lanes, rate: float, step: float
    ) -> Update:
        square = self.alpha * square + (1 - self.alpha) * gradient * gradient
        return weight - rate * gradient / (sqrt(square) + self.eps), square, _


@compiled
def _adam(
    self: "Adam",
    weight: Lanes,
    gradient: Lanes,
    mean: Lanes,
    square: Lanes,
    rate: float,
    step: float,
) -> Update:
    mean = self.beta1 * mean + (1 - self.beta1) * gradient
    square = self.beta2 * square + (1 - self.beta2) * gradient * gradient
    fair_mean = 1 / (1 - self.beta1**step) * mean  # both averages began at zero
    fair_square = 1 / (1 - self.beta2**step) * square
    return weight - rate * fair_mean / (sqrt(fair_square) + self.eps), mean, square


@dataclass(frozen=True)
class Adam(Optimizer):
    """The gradient's recent mean, divided by its recent size (Kingma and Ba, 2015).

    The first step is as long as the rate, whatever the gradient:

    >>> round(float(Adam().rule(5.0, 4.0, 0.0, 0.0, rate=0.1, step=1)[0]), 6)
    4.9
    """

    name = "adam"
    memories = ("mean", "mean square")
    usual_rate = 0.001
    adaptive = True
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8

    def __post_init__(self) -> None:
        self._check("beta1", least=0, below=1)
        self._check("beta2", least=0, below=1)
        self._check("eps", above=0)

    rule = _adam

    @property
    def stability(self) -> float:
        return (2 + 2 * self.beta1) / (1 - self.beta1)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with every parameter shrunk a little at each step, biases too."""

    name = "adamw"
    weight_decay: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("weight_decay", least=0)

    @compiled
    def rule(
        self, weight: Lanes, gradient: Lanes, mean: Lanes, square: Lanes, rate: float, step: float
    ) -> Update:
        shrunk = (1 - rate * self.weight_decay) * weight
        return _adam(self, shrunk, gradient, mean, square, rate, step)


@dataclass(frozen=True)
class LBFGS(Optimizer):
    """SciPy's L-BFGS on the full batch. It searches for each step's length, and so takes no rate.

    It stops before its steps are used up when the loss can fall no further.
    """

    name = "lbfgs"
    usual_rate = 1.0  # the first length that the search tries
    history: int = 20

    def __post_init__(self) -> None:
        self._check("history", least=1, most=1000)
        object.__setattr__(self, "history", int(self.history))

    @property
    def stability(self) -> None:
        return None
