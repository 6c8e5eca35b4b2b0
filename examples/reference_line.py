"""One line, three learning rates: too small, right, and too large.

lr 0.001  loss 4.59286       w 1.767        b 1.348        too_slow
lr 0.1    loss 0.0846047     w 2.98         b 1.998        converged
lr 0.9    loss 3.81999e+210  w -3.333e+105  b -2.578e+105  diverged
"""

import numpy as np

import downslope as ds

rng = np.random.default_rng(0)
x = rng.uniform(0, 2, 100)
y = 3 * x + 2 + rng.normal(0, 0.3, 100)
line = ds.Supervised(x[:, None], y, loss="mse")

for lr in (0.001, 0.1, 0.9):
    run = ds.descend(line, optimizer="sgd", lr=lr, steps=200)
    (w, b), loss, verdict = run.params, run.losses[-1], run.diagnosis.verdict
    print(f"lr {lr:<6} loss {loss:<13.6g} w {w:<12.4g} b {b:<12.4g} {verdict}")
