"""Formulas and curves, side by side with SciPy and JAX. The peers are handed exact derivatives."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import curve_fit, minimize, rosen, rosen_der
from timing import print_table, race

import downslope as ds

jax.config.update("jax_enable_x64", True)

DECAY = "a*exp(-b*x) + c"
MODELS = [  # text, the range of x, and the true parameters
    (DECAY, (0, 1000), [500, 0.003, 20]),
    ("a*exp(b*x) + c", (0, 2), [5, 0.5, -3]),
    ("a/(1 + exp(-b*(x - c)))", (0, 20), [300, 0.6, 9]),
    ("a*exp(-((x - b)/c)^2)", (0, 10), [30, 6, 1]),
    ("a*x/(b + x)", (1, 1000), [200, 80]),
    ("a*(1 - exp(-b*x))", (1, 10), [213, 0.5]),
    ("a*x^b + c", (1, 100), [2, 0.5, 10]),
    ("a*exp(-b*x) + c*exp(-d*x)", (0, 10), [3, 0.2, 5, 2]),
    ("a*sin(b*x + c)", (0, 10), [2, 3.2, 0.5]),
]
Work = Callable[[], float]  # gives the loss that it ends on


def compared(title: str, ours: Work, peers: dict[str, Work], times: int = 1) -> list[str]:
    """Quick work is done so many `times` in each turn."""

    def repeated(work: Work) -> float:
        return [work() for _ in range(times)][-1]

    timings = race({name: partial(repeated, work) for name, work in ({"": ours} | peers).items()})
    best = min(peers, key=lambda name: timings[name].median)
    own, peer = timings[""], timings[best]
    milliseconds = [f"{1e3 * timing.median / times:.3g} ms" for timing in (own, peer)]
    gain, losses = f"{peer.median / own.median:.2g}x", f"{own.result:.3g}, {peer.result:.3g}"
    return [title, milliseconds[0], f"{best} {milliseconds[1]}", gain, "2x", losses]


def valley(size: int) -> tuple[str, np.ndarray]:
    text = " + ".join(f"100(x{i + 1} - x{i}^2)^2 + (1 - x{i})^2" for i in range(size - 1))
    return text, np.resize([-1.2, 1], size)


def to_the_minimum(size: int) -> list[str]:
    text, start = valley(size)

    def scipy(method: str) -> float:
        return minimize(rosen, start, jac=rosen_der, method=method, tol=1e-12).fun

    return compared(
        f"Rosenbrock in {size} variables, to its minimum",
        lambda: ds.descend(ds.Formula(text, start)).loss,
        {method: partial(scipy, method) for method in ("L-BFGS-B", "BFGS")},
        times=20 if size == 2 else 1,
    )


def adam_in_jax(start: np.ndarray, steps: int) -> jax.Array:
    def loss(p: jax.Array) -> jax.Array:
        return jnp.sum(100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2)

    def step(state: tuple, number: jax.Array) -> tuple:
        params, mean, square = state
        value, slope = jax.value_and_grad(loss)(params)
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**number) / (jnp.sqrt(square / (1 - 0.999**number)) + 1e-8)
        return (params - 1e-5 * move, mean, square), value

    return jax.lax.scan(step, (start, 0 * start, 0 * start), jnp.arange(1.0, steps + 1))[1]


def many_steps(size: int, is_new: bool, steps: int = 100_000) -> list[str]:
    """A new formula has to be compiled by both."""
    text, start = valley(size)
    compiled, variants = jax.jit(partial(adam_in_jax, steps=steps)), iter(range(1, 100))

    def ours() -> float:
        formula = ds.Formula(text + " " * next(variants) * is_new, start)
        return ds.descend(formula, optimizer="adam", lr=1e-5, steps=steps).losses[-1]

    def theirs() -> float:
        run = jax.jit(lambda start: adam_in_jax(start, steps)) if is_new else compiled
        return float(np.asarray(run(start))[-1])

    title = f"Rosenbrock in {size} variables, {steps:,} steps of Adam"
    return compared(f"{title}, {'first run' if is_new else 'warm'}", ours, {"JAX": theirs})


def noisy(text: str, x: np.ndarray, true: list[float]) -> np.ndarray:
    y = ds.Curve(text, {"x": x}, x, true).predict(true)
    return y + 0.01 * y.std() * np.random.default_rng(0).normal(size=len(x))


def decay_fit(rows: int) -> list[str]:
    x, start = np.linspace(0, 5, rows), [1.0, 1.0, 1.0]
    y = noisy(DECAY, x, [5, 1.3, 2])

    def decay(x: np.ndarray, a: float, b: float, c: float) -> np.ndarray:
        return a * np.exp(-b * x) + c

    def slopes(x: np.ndarray, a: float, b: float, _: float) -> np.ndarray:
        fall = np.exp(-b * x)
        return np.array([fall, -a * x * fall, np.ones_like(x)])

    def scipy() -> float:
        found = curve_fit(decay, x, y, start, jac=slopes, col_deriv=True, full_output=True)
        return np.mean(found[2]["fvec"] ** 2)

    return compared(
        f"{DECAY}, {rows:,} rows",
        lambda: ds.descend(ds.Curve(DECAY, {"x": x}, y, start)).losses[-1],
        {"curve_fit": scipy},
        times=max(1, min(50, 200_000 // rows)),
    )


def hits(with_starts: bool) -> Iterator[tuple[bool, bool]]:
    """Whether we, and SciPy, reach the best fit: from starts up to ten times off, or from none."""
    rng = np.random.default_rng(1)
    for text, span, true in MODELS:
        x = np.linspace(*span, 50)
        y = noisy(text, x, true)
        curve = ds.Curve(text, {"x": x}, y, true)

        def scipy(start: np.ndarray, curve: ds.Curve = curve) -> float:
            try:
                fit = curve_fit(lambda _, *p: curve.predict(p), None, curve.targets, start)
            except (RuntimeError, ValueError):
                return np.inf
            return curve.value(fit[0])

        bar = 1.001 * scipy(curve.start)
        for start in true * 10 ** rng.uniform(-1, 1, (20, len(true))) if with_starts else [None]:
            ours = ds.descend(ds.Curve(text, {"x": x}, y, start)).loss
            yield ours < bar, scipy(np.ones(len(true)) if start is None else start) < bar


def robustness(with_starts: bool) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        found = np.array(list(hits(with_starts)))
    title = "From starts up to ten times off" if with_starts else "With no start"
    return [title, *(f"{count} of {len(found)}" for count in found.sum(axis=0)), "no fewer"]


def main() -> None:
    rows = [
        *(partial(to_the_minimum, size) for size in (2, 100)),
        *(partial(many_steps, size, is_new) for size in (2, 100) for is_new in (True, False)),
        *(partial(decay_fit, rows) for rows in (50, 10_000, 100_000, 1_000_000)),
    ]
    header = ["Work", "Ours", "Fastest peer", "Gain", "Goal", "Loss: ours, peer"]
    print_table(header, (row() for row in rows))
    print_table(["Best fits found", "Ours", "curve_fit", "Goal"], map(robustness, (True, False)))


if __name__ == "__main__":
    main()
