"""`find_lr`: a learning rate that was tried, and the limit beyond which training breaks."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from downslope.display import display
from downslope.engine import checks, progress
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS, Optimizer
from downslope.engine.schedules import Constant, Schedule
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.instruments.attainable import FEW_PARAMETERS, falls_forever, search_below
from downslope.instruments.curvature import is_parabola, measure_curvature, require_objective
from downslope.instruments.ladder import REACH, Ladder, first_guess, low_enough, rate_at
from downslope.instruments.trials import (
    Bench,
    ceiling_over,
    is_noisy,
    is_proportional,
    shortened,
    step_work,
)

TRIAL_WORK = 2e7  # a trial may always cost this much, however short the planned run
TRIAL_STEPS = (40, 100, 400)  # the fewest, the usual and the most
CONFIRMATION = 4  # times as long as a trial
MARGIN = 0.5  # of a limit that trials found; one from theory is approached more closely
EXACT_MARGIN = 0.9


@dataclass(frozen=True, eq=False)
class FoundRate:
    """A rate to train at, with the evidence for it."""

    lr: float
    limit: float  # training breaks beyond this; infinite if no rate that was tried broke it
    optimizer: Optimizer
    batch_size: int | None
    rates: Array = field(repr=False)  # all that were tried, ascending
    losses: Array = field(repr=False)  # after a trial at each; infinite where it blew up
    start_loss: float = field(repr=False)
    steps: int = field(repr=False)  # of each trial
    note: str = ""

    def __float__(self) -> float:
        return self.lr

    def figure(self, **options: Any) -> Any:
        """Loss against rate, with the pick and the limit marked, as a Plotly figure."""
        return display("views.figures", "rate_figure")(self, **options)

    def _repr_html_(self) -> str:
        return display("views.report", "notebook_html")(self)


def find_lr(
    objective: Objective,
    optimizer: str | Optimizer = "sgd",
    batch_size: int | Literal["full"] | None = None,
    *,
    steps: int | None = None,
    schedule: str | Schedule | None = None,
    seed: int = 0,
    start: ArrayLike | None = None,
    clip: float | None = None,
) -> FoundRate:
    """Find a good rate for this optimiser and batch size, at any scale of data.

    Other finders raise the rate during one sweep over a preset range. Here each rate gets a short
    run of its own from the same start, the range follows from the problem, and the pick must then
    hold up in a longer run on other batches. Give `steps`, the length of the run that you plan,
    and its `schedule`, to have the rate fit them.

    >>> import downslope as ds
    >>> found = ds.find_lr(ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0]))
    >>> found.lr, round(found.limit, 3)
    (0.3, 0.419)
    """
    require_objective("find_lr", objective)
    plan = _plan(objective, optimizer, batch_size, steps, schedule, seed, clip)
    params = objective.start if start is None else objective.checked(start)
    with progress.stage("trying rates"):
        ladder = _ladder(objective, plan, params, is_planned=steps is not None)
        return _search(ladder, plan)


def _plan(
    objective: Objective,
    optimizer: Any,
    batch_size: Any,
    steps: Any,
    schedule: Any,
    seed: Any,
    clip: Any,
) -> Settings:
    """The run that the rate is for, checked."""
    rule = Optimizer.get(optimizer)
    if isinstance(rule, LBFGS):
        raise InputError("lbfgs finds each step's length itself, so it has no rate to find.")
    rows = None if batch_size in (None, "full") else checks.whole("batch_size", batch_size)
    if rows and not objective.n_rows:
        raise InputError(
            f"A {type(objective).__name__} has no rows to take batches of. Leave batch_size out."
        )
    return Settings(
        rule,
        rule.usual_rate,
        CONFIRMATION * TRIAL_STEPS[1] if steps is None else checks.whole("steps", steps),
        rows,
        Constant() if schedule is None else Schedule.get(schedule),
        None if clip is None else checks.number("clip", clip, above=0),
        checks.whole("seed", seed, least=0),
    )


def _ladder(objective: Objective, plan: Settings, params: Array, is_planned: bool) -> Ladder:
    bench = Bench.of(objective)
    start_loss = bench.value(params)
    if not math.isfinite(start_loss):
        raise InputError(
            "The loss is not a finite number at the starting point, so no rate can help. "
            "Start elsewhere, or look for values that are undefined or too large."
        )
    fewest, usual, most = TRIAL_STEPS
    share = min(plan.steps // 20, usual) if is_planned else usual
    free = TRIAL_WORK // step_work(objective, plan.batch_size)
    trial = shortened(plan, int(np.clip(max(share, free), fewest, most)))
    trial = replace(trial, ceiling=ceiling_over(objective, start_loss))
    facts = objective.facts(params) if objective.convex else {}
    return Ladder(bench, trial, params, start_loss, enough=low_enough(objective, facts, start_loss))


def _search(ladder: Ladder, plan: Settings) -> FoundRate:
    objective = ladder.bench.objective
    ladder.climb(first_guess(objective, plan.optimizer, ladder.start, ladder.bench.rows))
    exact = _exact_limit(ladder)
    if obstacle := _obstacle(ladder):
        lr, limit = min(plan.optimizer.usual_rate, MARGIN * exact), exact
        note = f"{obstacle} This rate is only a cautious guess."
    else:
        limit = _limit(ladder, exact)
        lr = _confirmed(ladder, plan, limit * (EXACT_MARGIN if limit == exact else MARGIN))
        note = "" if limit < math.inf else "No rate that was tried broke the training."
    rungs = sorted(ladder.scores)
    rates, losses = np.array([(rate_at(rung), ladder.scores[rung].level) for rung in rungs]).T
    trials = rates, losses, ladder.start_loss, ladder.settings.steps
    return FoundRate(lr, limit, plan.optimizer, plan.batch_size, *trials, note)


def _obstacle(ladder: Ladder) -> str:
    """Why there is no best rate, if there is none."""
    if not ladder.gain(ladder.best) > 0:
        return "No rate lowers the loss from this start: it is a minimum, a saddle or a flat spot."
    if falls_forever(*ladder.scores[ladder.best].end):
        return "The loss falls without end from this start, so no rate is best."
    return ""


def _exact_limit(ladder: Ladder) -> float:
    """The stable rate, where the loss is a parabola; a short trial can miss a slow blow-up."""
    objective, settings = ladder.bench.objective, ladder.settings
    if not is_proportional(objective, settings) or is_noisy(objective, settings):
        return math.inf
    shape = measure_curvature(objective, ladder.start, (math.inf, 1e-3), most=30)
    rise = 100 * (max(ladder.gain(ladder.best), abs(ladder.start_loss)) or 1.0)
    if not is_parabola(objective, ladder.start, shape, rise):
        return math.inf
    return shape.stable_rate(settings.optimizer) or math.inf


def _limit(ladder: Ladder, exact: float) -> float:
    """The lowest rate above the best at which training breaks, to about a fifth."""
    best = rung = ladder.best
    for stride in (1, 1, 1, 2, 2, 3, 3, 6, 6):
        fine, rung = rung, min(rung + stride, REACH)
        ladder.visit(rung)
        if ladder.breaks(ladder.scores[rung].level):
            break
    else:
        return exact
    ladder.visit(best - 4, best - 2)  # so that the curve shows its slow side too
    low, high = rate_at(fine), rate_at(rung)
    if exact <= high:
        return exact
    middle = math.sqrt(low) * math.sqrt(high)
    trial = ladder.bench.run(replace(ladder.settings, lr=middle), ladder.start)
    return math.sqrt(middle) * math.sqrt(low if ladder.breaks(trial.level) else high)


def _confirmed(ladder: Ladder, plan: Settings, most: float) -> float:
    """The best rate up to `most`, once longer runs on other batches have had their say."""
    ladder.cap(most)
    ladder.visit(min(ladder.best, ladder.highest // 1))
    longer = shortened(plan, CONFIRMATION * ladder.settings.steps)
    longer = replace(longer, seed=plan.seed + 1, ceiling=ladder.settings.ceiling)
    final = replace(ladder, settings=longer, scores={})
    rung = ladder.best
    final.visit(rung, rung - 1)
    for _ in range(12):
        lowest = min(final.scores)
        if final.best > lowest and final.gain(final.best) > 0:
            break
        final.visit(lowest - 1)
    if 2 * longer.steps >= plan.steps:  # far shorter trials would flatter a larger rate
        for _ in range(3):
            if final.best == max(final.scores) < final.highest:
                final.visit(min(final.best + 1, final.highest))
    final.cap(EXACT_MARGIN * _limit_at_the_end(final))
    return rate_at(min(final.best, final.highest))


def _limit_at_the_end(ladder: Ladder) -> float:
    """A rate may make fast progress, and still be too large ever to settle in the minimum.

    Networks are spared this: they train well at their stable rate.
    """
    settings, (objective, params) = ladder.settings, ladder.scores[ladder.best].end
    has_a_bowl = objective.convex or params.size <= FEW_PARAMETERS
    is_steady = settings.schedule == Constant() and not is_noisy(objective, settings)
    if objective.quadratic or not (
        has_a_bowl and is_steady and is_proportional(objective, settings)
    ):
        return math.inf
    if not objective.convex:  # the way may narrow further on
        params = search_below(objective, params, objective.value(params)).params
    shape = measure_curvature(objective, params, (math.inf, 0.01), most=20)
    return shape.stable_rate(settings.optimizer) or math.inf
