// The engine's run of the NumPy listing, at three rates.

import { bound, choice } from "../controls.js";
import { html, number, put } from "../dom.js";
import { playOnce } from "../views/player.js";
import { NOISY_LINE, exhibit } from "./setups.js";

const RATES = { 0.001: "0.001", 0.1: "0.1", 0.9: "0.9" };
const SCENE = {
  problem: NOISY_LINE,
  runs: [{ lr: 0.1, steps: 200 }],
  frame: [
    [0, 2],
    [-0.5, 9],
  ],
};

export function scratch(parts, signal) {
  const experiment = exhibit(parts.experiment, SCENE, signal);
  const rates = choice("Rate", RATES, (lr) => {
    experiment.changeRecipe({ lr: +lr });
    playOnce(experiment);
  });
  put(
    parts.rates,
    bound(experiment, rates, () => experiment.recipe.lr),
  );
  experiment.on("change", () => (parts.rate.textContent = experiment.recipe.lr));
  experiment.on("paths", () => {
    const [{ points, losses }] = experiment.result.runs;
    const [w, b] = points.at(-1);
    const loss = losses.at(-2); // the listing's is from before its last step
    put(parts.printed, html("code", {}, `w ${number(w)}, b ${number(b)}, loss ${number(loss)}`));
  });
}
