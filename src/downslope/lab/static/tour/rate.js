// A ball on a curve, at a rate that is too small, right or too large.

import { bound, choice } from "../controls.js";
import { put } from "../dom.js";
import { playOnce } from "../views/player.js";
import { rateSlider } from "../views/rate.js";
import { exhibit, formula } from "./setups.js";

const RATES = { 0.0005: "Too small", 0.01: "About right", 0.052: "Too large" };
const BALL = {
  problem: formula("20w^2"),
  runs: [{ lr: 0.01, steps: 30 }],
  start: [-2],
  window: [[-3.2, 3.2]],
};

export function rate(parts, signal) {
  const experiment = exhibit(parts.experiment, BALL, signal);
  const rates = choice("Three rates", RATES, (lr) => {
    experiment.changeRecipe({ lr: +lr });
    playOnce(experiment);
  });
  put(
    parts.knobs,
    bound(experiment, rates, () => experiment.recipe.lr),
    rateSlider(experiment, { min: 1e-4, max: 0.1 }),
  );
}
