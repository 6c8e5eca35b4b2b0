"""What there is to choose from. A new loss, optimiser or schedule appears here by itself."""

from typing import Any

from downslope.engine.losses import Loss
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.lab import limits
from downslope.lab.patterns import PATTERNS
from downslope.lab.scene import Recipe, title_of
from downslope.lab.shelf import GIVEN_TABLE, TOO_LARGE, GivenRun, Shelf
from downslope.objectives.supervised.kernels.activations import Activation
from downslope.objectives.surfaces import SURFACES


def catalogue(shelf: Shelf) -> dict[str, Any]:
    tables = shelf.entries()
    opening = f"table:{GIVEN_TABLE}" if tables[0]["key"] == GIVEN_TABLE else "surface:rosenbrock"
    return {
        "optimizers": _choices(Optimizer),
        "schedules": _choices(Schedule),
        "losses": _choices(Loss),
        "activations": _choices(Activation),
        "surfaces": [{"name": s.name, "title": s.title, "text": s.text} for s in SURFACES.values()],
        "patterns": [{"name": name, "title": title_of(name)} for name in PATTERNS],
        "tables": tables,
        "given": shelf.given and _given(shelf.given),
        "opening": "given:" if shelf.given else opening,
        "recipe": vars(Recipe()),
        "most_runs": limits.MAX_RUNS,
        "upload": {"bytes": limits.MAX_UPLOAD_BYTES, "refusal": TOO_LARGE},
    }


def _choices(family: Any) -> list[dict[str, Any]]:
    known = family.known.items()
    return [
        {"name": name, "title": title_of(name), "settings": kind().settings} for name, kind in known
    ]


def _given(given: GivenRun) -> dict[str, Any]:
    settings = given.run.settings
    recipe = vars(Recipe.of(settings)) | {"original": True}
    return {"title": given.title, "recipe": recipe, "seed": settings.seed}
