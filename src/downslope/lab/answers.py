"""The answer to each question that a page can ask about a scene."""

from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS
from downslope.errors import InputError
from downslope.instruments.diagnosis import Diagnosis
from downslope.instruments.landscape.path import losses_at
from downslope.lab import limits
from downslope.lab.arithmetic import worked_step
from downslope.lab.bench import Bench
from downslope.lab.ground import ground_under
from downslope.lab.problems import Posed
from downslope.lab.scene import Recipe, Scene
from downslope.training.run import Run, count_steps
from downslope.views.histories import History, chart, in_units, loss_curves, rate_curve
from downslope.views.labels import arguments, explained, words
from downslope.views.predictions import model_picture
from downslope.views.terrain import Trail, own_trail, path_losses, terrain, trail_on

MOST_NAMED = 6  # parameters that get a box for their start
CALMING = (1, 3, 10, 30, 100, 300, 1000)  # what a rate is divided by, in turn
RIVALS = ("sgd", "momentum", "rmsprop", "adam")

Json = dict[str, Any]


def paths(bench: Bench, scene: Scene) -> Json:
    """All that is redrawn during a drag, and nothing that takes longer than the runs themselves."""
    posed, runs = bench.posed(scene), bench.runs(scene)
    labels, unit = [recipe.label for recipe in scene.runs], posed.loss_unit
    shown = [_path(scene, posed, run, label) for run, label in zip(runs, labels, strict=True)]
    if scene.clock == "epoch":
        figure = chart([History(s["label"], s["times"], s["losses"]) for s in shown], "epoch")
    else:
        figure = loss_curves(runs, labels, unit)
    end = max(path["times"][-1] for path in shown)
    return {"problem": _facts(posed, runs[0]), "runs": shown, "end": end, "figure": figure}


def start(bench: Bench, scene: Scene) -> Json:
    """The parameters and their usual start, for when no run can be made from it."""
    posed = bench.posed(scene)
    return _named(posed, posed.objective.start)


def landscape(bench: Bench, scene: Scene) -> Json:
    posed, (run, *others) = bench.posed(scene), bench.runs(scene)
    plane, note = ground_under(bench, scene)
    labels = [recipe.label for recipe in scene.runs]
    is_true = posed.is_live and run.params.size <= 2
    trails = [trail_on(plane, run, labels[0])] if is_true else own_trail(plane)
    trails += [trail_on(plane, other, name) for other, name in zip(others, labels[1:], strict=True)]
    return {
        "figure": terrain(plane, trails, scene.view, posed.loss_unit),
        "trails": [
            _timed(scene, posed, *pair) for pair in zip(trails, [run, *others], strict=True)
        ],
        "window": [grid[[0, -1]] for grid in (plane.xs, plane.ys) if grid is not None],
        "note": note,
    }


def model(bench: Bench, scene: Scene) -> Json:
    if not (sample := bench.posed(scene).sample):
        raise InputError("This problem has no data to draw a model over.")
    models = [
        run.path[_index_at(_times(scene, run, run.path_steps), scene.time)]
        for run in bench.runs(scene)
    ]
    title, views, caption = model_picture(sample, models, scene.frame)
    return {"title": title, "figure": next(iter(views.values())), "caption": caption}


def step(bench: Bench, scene: Scene) -> Json:
    posed = bench.posed(scene)
    if not posed.is_live:
        raise InputError("A step's arithmetic needs the data, which a run folder does not hold.")
    return worked_step(bench.run(scene).record, int(scene.time))


def diagnoses(bench: Bench, scene: Scene) -> list[Json]:
    return [
        _diagnosis(bench.posed(scene), recipe, bench.diagnosis(scene, recipe))
        for recipe in scene.runs
    ]


def rate(bench: Bench, scene: Scene) -> Json | None:
    posed, recipe = bench.posed(scene), scene.runs[0]
    if recipe.optimizer == LBFGS.name or not posed.is_live:
        return None
    found = bench.found_rate(scene, recipe)
    return {
        "lr": found.lr,
        "limit": found.limit,
        "figure": rate_curve(found, recipe.lr, posed.loss_unit),
    }


def rivals(bench: Bench, scene: Scene) -> list[Json]:
    """The best-known optimisers, each at the rate that is found for it: a fair race."""
    recipes = [scene.runs[0].changed({"optimizer": name}) for name in RIVALS]
    return [vars(_at_calm_rate(bench, scene, recipe)) for recipe in recipes]


def _at_calm_rate(bench: Bench, scene: Scene, recipe: Recipe) -> Recipe:
    """The rate that ends lowest may begin with a leap off the map. A lower one is then raced."""
    found = bench.found_rate(scene, recipe).lr
    choices = [recipe.changed({"lr": float(f"{found / by:.1g}")}) for by in CALMING]

    def is_calm(choice: Recipe) -> bool:
        losses = bench.run(scene, choice).losses
        return bool(recipe.batch_size) or losses.max() <= losses[0] + abs(losses[0])

    return next(filter(is_calm, choices), choices[0])


def _named(posed: Posed, start: Array) -> Json:
    shown = start.size if start.size <= MOST_NAMED and posed.is_live else 0
    return {"names": list(map(posed.objective.name_of, range(shown))), "start": start[:shown]}


def _facts(posed: Posed, run: Run) -> Json:
    objective = posed.objective
    return _named(posed, run.record.start) | {
        "about": posed.about,
        "size": run.params.size,
        "rows": objective.n_rows,
        "has_own_batches": posed.is_live and objective.steps_per_epoch(None) > 1,
        "is_live": posed.is_live,
        "has_model": posed.sample is not None,
        "losses": posed.losses,
        "loss": posed.losses and objective.loss.name,
        "task": posed.losses and objective.loss.task,
    }


def _path(scene: Scene, posed: Posed, run: Run, label: str) -> Json:
    """By the epoch, batch sizes are being compared, so each loss is then taken over all rows."""
    size, by_epoch = run.params.size, scene.clock == "epoch"
    on_all_rows = posed.is_live and (by_epoch or (size == 1 and run.batch_size))
    losses = losses_at(run.objective, run.path) if on_all_rows else path_losses(run)
    losses = in_units(losses, posed.loss_unit)
    points = run.path if size == 2 else np.column_stack([run.path, losses]) if size == 1 else None
    return {
        "label": label,
        "times": _times(scene, run, run.path_steps),
        "points": points if posed.is_live else None,
        "losses": losses,
        "loss": losses[-1],
    }


def _timed(scene: Scene, posed: Posed, trail: Trail, run: Run) -> Json:
    points = np.column_stack([trail.points, in_units(trail.losses, posed.loss_unit)])[:, :2]
    return {"points": points, "times": _times(scene, run, trail.steps)}


def _times(scene: Scene, run: Run, steps: Array) -> Array:
    return (
        steps / run.objective.steps_per_epoch(run.batch_size) if scene.clock == "epoch" else steps
    )


def _index_at(times: Array, time: float) -> int:
    return int(np.searchsorted(times, time, "right")) - 1


def _diagnosis(posed: Posed, recipe: Recipe, diagnosis: Diagnosis) -> Json:
    return {
        "verdict": diagnosis.verdict,
        "title": words(diagnosis.verdict),
        "explanation": explained(diagnosis),
        "advice": diagnosis.advice,
        "fix": _fix(posed, recipe, diagnosis.fix) if diagnosis.fix and posed.is_live else None,
    }


def _fix(posed: Posed, recipe: Recipe, fix: Json) -> Json | None:
    if np.size(fix.get("start", ())) > limits.MAX_START:
        return None  # the explanation still says what to do
    fixed = recipe.changed(fix)
    if fix.get("epochs"):
        fixed = fixed.changed(
            {"steps": count_steps(posed.objective, fixed.batch_size, None, fix["epochs"])}
        )
    shown = {name: "elsewhere" if name == "start" else value for name, value in fix.items()}
    return {"recipe": vars(fixed), "start": fix.get("start"), "label": arguments(shown)}
