// The panel that chooses the problem, and the few things that each kind lets you set.

import { bound, select, textField } from "../controls.js";
import { partsOf, put } from "../dom.js";
import { lossFields } from "./loss.js";
import { entryOf, menu, preset } from "./presets.js";
import { named, options } from "./settings.js";
import { startFields } from "./start.js";
import { acceptUploads } from "./upload.js";

const TASKS = [
  ["regression", "Regression"],
  ["classification", "Classification"],
];
const ANY_LOSS = { loss: null, loss_settings: {} };

/** What is not a whole number is sent as it was typed, for Python to refuse in plain words. */
const layerSizes = (text) =>
  text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((size) => (/^\d+$/.test(size) ? +size : size));

export function problemPanel(panel, experiment, catalogue) {
  const parts = partsOf(panel);
  const open = (entry) => experiment.replace(preset(entry, catalogue));
  const picker = select("Problem", menu(catalogue), open, "whole lead");
  put(
    parts.fields,
    bound(experiment, picker, () => entryOf(experiment.scene.problem, catalogue)),
    modelFields(experiment, catalogue),
    lossFields(experiment, catalogue),
  );
  startFields(parts.start, experiment);
  acceptUploads(parts, experiment, catalogue, (key) => {
    picker.offer(menu(catalogue));
    open(`table:${key}`);
  });
  experiment.on("paths refusal", () => put(parts.about, experiment.result?.problem.about));
}

function modelFields(experiment, catalogue) {
  /** Another model has other parameters, so the start and the view no longer apply. */
  function reshape(changes) {
    const { scene } = experiment;
    const problem = { ...scene.problem, ...changes };
    experiment.replace({ ...scene, problem, start: null, window: null });
  }

  const retype = (text) => text.trim() && reshape({ text });
  const formula = textField("Formula", retype, { class: "code" }, "whole");
  const curve = textField("Model: y =", retype, { class: "code" }, "whole");
  const target = select("Column to predict", [], (target) =>
    reshape({ target, task: null, ...ANY_LOSS }),
  );
  const task = select("Task", TASKS, (task) => reshape({ task, ...ANY_LOSS }));
  const layers = textField("Hidden layers", (text) => reshape({ hidden: layerSizes(text) }), {
    placeholder: "none",
  });
  const activation = select("Activation", options(catalogue.activations), (activation) =>
    experiment.changeProblem({ activation }),
  );

  experiment.on("change", () => {
    const { problem } = experiment.scene;
    const { kind, text } = problem;
    const table = catalogue.tables.find(({ key }) => kind === "table" && key === text);
    formula.element.hidden = kind !== "formula";
    curve.element.hidden = kind !== "points" || !text;
    target.element.hidden = task.element.hidden = !table;
    layers.element.hidden = activation.element.hidden = !table && kind !== "pattern";
    formula.value = curve.value = named(catalogue.surfaces, text)?.text ?? text;
    layers.value = problem.hidden?.join(", ");
    activation.value = problem.activation;
    target.offer(table?.columns.map((name) => [name, name]) ?? []);
    target.value = problem.target ?? table?.target;
  });
  experiment.on("paths", () => (task.value = experiment.result.problem.task));
  return [formula, curve, target, task, layers, activation].map((control) => control.element);
}
