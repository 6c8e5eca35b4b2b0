// Gives life to each element that names a view in its data-view.

import { arithmeticView } from "./arithmetic.js";
import { LandscapeView } from "./landscape.js";
import { lossView } from "./loss.js";
import { modelView } from "./model.js";
import { playerView } from "./player.js";
import { followDiagnoses, verdictView } from "./verdict.js";

const VIEWS = {
  arithmetic: arithmeticView,
  landscape: (card, experiment) => new LandscapeView(card, experiment),
  loss: lossView,
  model: modelView,
  player: playerView,
  verdict: verdictView,
};

export function mountViews(root, experiment) {
  followDiagnoses(experiment);
  experiment.on("paths refusal", () =>
    root.classList.toggle("refused", Boolean(experiment.refusal)),
  );
  for (const element of root.querySelectorAll("[data-view]")) {
    VIEWS[element.dataset.view](element, experiment);
  }
}
