"""Every way in which a run can end: the verdict that it gets, and the sentence that says why."""

from enum import Enum


class Cause(Enum):
    """Finer than a verdict: it also picks the fixes to try. `wording` fills in the numbers."""

    INTERRUPTED = "interrupted", "it was stopped after {steps} of {planned}. Resume it to go on."

    BOTTOMLESS = (
        "diverged",
        "the loss {went_last}, and falls without end. It has no minimum this way, so no rate is "
        "to blame.",
    )
    BLEW_UP = "diverged", "the loss {went_last}, and after {steps} it was too large to compute."
    UNDEFINED = (
        "diverged",
        "the loss was {last}, and then step {step} landed where it is undefined or too large to "
        "compute.",
    )
    GREW = "diverged", "the loss {went} in {steps}."
    UNSTABLE = "diverged", "the loss {went} in {steps}, and will grow without end."

    OVERFITTING = (
        "overfitting",
        "the validation loss was lowest, {best_check}, at step {best_step}. It then rose to "
        "{last_check}, while the training loss kept falling.",
    )

    BOUNCING = (
        "oscillating",
        "the loss bounces at about {level} and does not settle. The steps are too long: shorter "
        "ones from the same place reach {cooled}.",
    )
    SEESAW = (
        "oscillating",
        "the loss is flat at {level}, but only because each step jumps across the minimum to the "
        "same height. Shorter steps from the same place reach {cooled}.",
    )
    OVERSHOT = (
        "oscillating",
        "the steps are too long. The loss started at {start}, was thrown as high as {peak}, and "
        "ended at {loss}.",
    )

    SMALL_RATE = "too_slow", "in {steps} at rate {lr}, the loss {went_only}."

    SOFTMAX_TWICE = "stuck", "the loss {went}, and the model itself holds it up."
    WRONG_GRADIENT = "stuck", "the loss {went}, and the gradient shows no true way down."
    SADDLE = "stuck", "the run has come to rest at a loss of {loss}, which is not a minimum."
    PLATEAU = "stuck", "the run is hardly moving, at a loss of {loss}."
    VALLEY = "stuck", "the loss has all but stopped at {loss}, though {best} is attainable."
    STALLED = (
        "stuck",
        "L-BFGS found no step that lowers the loss from {loss}, though {best} is attainable. A "
        "kink or a jump in the loss can do that.",
    )
    HELD_BACK = "stuck", "weight decay holds the loss at {loss}; without it, {best} is attainable."
    LIFELESS = "stuck", "the loss {went}, and the network can no longer learn from its inputs."
    KILLED = (
        "stuck",
        "steps that were too long threw the loss from {start} up to {peak}, and put most units "
        "out of action. It came back only to {loss}.",
    )
    NO_GAIN = "stuck", "the loss has stopped at {loss}, though there is more to learn."

    PERFECT = "converged", "the loss {went}, which leaves next to nothing to gain."
    MINIMUM = "converged", "the loss {went}, and next to nothing lower is attainable{nearby}."
    JITTER = "converged", "the loss {went}, close to the lowest attainable{nearby}, {best}."
    DECAYED = (
        "converged",
        "the loss {went}, where weight decay holds it; without that, {best} is attainable.",
    )
    VALIDATED = (
        "converged",
        "the validation loss stopped improving at step {best_step}, at {best_check}.",
    )
    LEVEL = "converged", "the loss {went}, and further steps gain almost nothing."

    UNFINISHED = "improving", "the loss {went} in {steps}, and has {a_little}further to go."

    def __init__(self, verdict: str, sentence: str) -> None:
        self.verdict, self.sentence = verdict, sentence
