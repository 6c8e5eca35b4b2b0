"""Settings for a network on standardised columns."""

from downslope.engine.optimizers import AdamW
from downslope.training.automatic import DECAY, Choice, descend_automatically
from downslope.training.problem import Problem
from downslope.training.request import Request
from downslope.training.run import Run


def train_network(problem: Problem, request: Request) -> tuple[Problem, Run]:
    advice = {
        "optimizer": Choice(AdamW(weight_decay=0.1), "the usual one for networks"),
        "lr": Choice(0.01, "the usual one on standardised columns"),
        "schedule": Choice(DECAY, "down to zero"),
    }
    return problem, descend_automatically(problem.objective, request, advice)
