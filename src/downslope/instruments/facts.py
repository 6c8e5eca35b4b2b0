"""What an objective may tell a diagnosis about itself, beyond its loss and gradient."""

from typing import TypedDict

from downslope.engine.native.memory import Array


class Facts(TypedDict, total=False):
    """The keys of `Objective.facts(params)`. Each may be left out.

    Gathering them should cost about one forward pass, and a sample of the rows will do for all but
    `separable`.
    """

    columns: list[str]  # the names of the inputs
    column_means: Array
    column_spreads: Array  # standard deviations
    column_varied: Array  # the share of each column that is not its median (sparse: not zero)
    target_size: float  # the mean absolute value of a quantity that is to be predicted
    l2: float  # the penalty, if there is one
    constant_loss: float  # of the best guess that ignores the inputs
    separable: bool  # a classifier with no penalty puts every row in the right class
    units: int  # hidden ones
    dead_units: int  # units that are zero on every row
    saturated_units: int  # tanh or sigmoid units that are flat on nearly every row
    softmax_floor: float  # the lowest loss in reach, where softmax is applied twice
