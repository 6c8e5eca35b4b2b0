"""A run fails; its diagnosis gives a fix that was tried; the fix is applied.

before: diverged
after: converged
"""

import downslope as ds

valley = ds.Formula("x^2 + 10y^2", start={"x": -4, "y": 1})
settings = {"optimizer": "sgd", "lr": 0.15, "steps": 200}

run = ds.descend(valley, **settings)
print("before:", run.diagnosis.verdict)

run = ds.descend(valley, **settings | run.diagnosis.fix)
print("after:", run.diagnosis.verdict)
