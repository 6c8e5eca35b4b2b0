// The workbench: one experiment, with every control and every view.

import { addressOf } from "../address.js";
import { ask } from "../api.js";
import { fromTemplate, html, partsOf, throttled } from "../dom.js";
import { Experiment } from "../experiment.js";
import { Stage } from "../stage.js";
import { mountViews } from "../views/mount.js";
import { descentPanel } from "./descent.js";
import { exportsPanel } from "./exports.js";
import { pinsPanel } from "./pins.js";
import { problemPanel } from "./problem.js";
import { preset } from "./presets.js";

export async function openWorkbench(root, address, catalogue, signal) {
  // An address may have come from anywhere, so Python checks it and fills in what it leaves out.
  const { answer: scene, refusal } = address ? await ask("scene", new Blob([address])) : {};
  if (signal.aborted) return;
  const notice = `That address could not be opened. ${refusal}`;
  if (refusal) root.before(html("p", { class: "notice", role: "alert" }, notice));
  root.append(fromTemplate("bench"));
  const parts = partsOf(root);
  const experiment = new Experiment(scene ?? preset(catalogue.opening, catalogue), signal);
  mountViews(root, experiment);
  problemPanel(parts.problem, experiment, catalogue);
  descentPanel(parts.descent, experiment, catalogue);
  pinsPanel(parts.pins, experiment, catalogue);
  exportsPanel(parts.exports, experiment);
  showRates(parts.trials, experiment);
  const keep = throttled(() => signal.aborted || keepAddress(experiment.scene), 350);
  experiment.on("change settled", keep);
  document.title = "Workbench · Downslope";
}

function keepAddress(scene) {
  const link = document.querySelector("#to-bench");
  link.hash = addressOf(scene); // so that coming back from the tour finds it as it was
  if (!location.hash.startsWith("#tour")) history.replaceState(null, "", link.hash);
}

/** Loss against rate takes the place of the model, for problems that have no data. */
function showRates(card, experiment) {
  const stage = new Stage(partsOf(card).chart, experiment.signal);
  experiment.on("paths", () => {
    const { has_model, is_live } = experiment.result.problem;
    card.hidden = has_model || !is_live || experiment.recipe.optimizer === "lbfgs";
  });
  experiment.on("found", () => {
    if (experiment.found && !card.hidden) stage.draw(experiment.found.figure, { hover: true });
    else stage.clear();
  });
}
