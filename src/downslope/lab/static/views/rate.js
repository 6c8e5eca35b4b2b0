// The rate slider, marked with the limit that Python finds for this problem and optimiser.

import { bound } from "../controls.js";
import { slider } from "../slider.js";

export function rateSlider(experiment, range = { min: 1e-4, max: 10 }) {
  const rate = slider("Learning rate", { ...range, log: true }, (lr) =>
    experiment.changeRecipe({ lr }),
  );
  rate.element.classList.add("limited");
  const arrive = (found) => {
    experiment.found = found;
    rate.markLimit(found?.limit);
    experiment.emit("found");
  };
  const lane = experiment.lane("rate", arrive, () => arrive(null));
  experiment.on("change", () => lane.drop());
  experiment.on("replace", () => {
    arrive(null);
    rate.unstretch();
  });
  experiment.on("settled", () => lane.ask(experiment.scene));
  return bound(experiment, rate, () => experiment.recipe.lr);
}
