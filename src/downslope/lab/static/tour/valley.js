// Three optimisers in a valley whose width can be changed.

import { put, rounded } from "../dom.js";
import { slider } from "../slider.js";
import { raceView } from "../views/race.js";
import { exhibit, formula } from "./setups.js";

const [STEPS, FIRST_STEEPNESS] = [55, 45];

/** Plain descent is stable here below 1 / steepness, and is given nearly all of that. */
const narrowed = (steepness) => ({
  problem: formula(`x^2 + ${steepness}y^2`),
  runs: [
    { lr: rounded(0.95 / (steepness + 1)), steps: STEPS },
    {
      optimizer: "momentum",
      settings: { momentum: 0.8 },
      lr: rounded(0.3 / steepness),
      steps: STEPS,
    },
    { optimizer: "adam", settings: { beta1: 0.8 }, lr: 0.2, steps: STEPS },
  ],
});

export function valley(parts, signal) {
  const scene = {
    ...narrowed(FIRST_STEEPNESS),
    start: [-4, 1],
    window: [
      [-4.5, 1],
      [-1.4, 1.4],
    ],
  };
  const experiment = exhibit(parts.experiment, scene, signal);
  const width = slider("Narrowness", { min: 1, max: 60, step: 1 }, (steepness) => {
    if (steepness >= 1) experiment.change(narrowed(steepness));
  });
  width.value = FIRST_STEEPNESS;
  put(parts.width, width.element);
  raceView(parts.race, experiment);
}
