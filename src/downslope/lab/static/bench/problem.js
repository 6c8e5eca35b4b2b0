// The panel that chooses the problem, and the few things that each kind lets you set.

import { bound, numberField, select, textField } from "../controls.js";
import { html, partsOf, put } from "../dom.js";
import { entryOf, menu, preset } from "./presets.js";
import { named, options, settingsPanel } from "./settings.js";

export function problemPanel(panel, experiment, catalogue) {
  const parts = partsOf(panel);
  const problem = () => experiment.scene.problem;
  const open = (entry) => experiment.replace(preset(entry, catalogue));
  const picker = select("Problem", menu(catalogue), open, "whole lead");

  /** Another model has other parameters, so the start and the view no longer apply. */
  const reshape = (changes) =>
    experiment.replace({ ...experiment.scene, problem: { ...problem(), ...changes }, start: null, window: null });
  const retype = (text) => text.trim() && reshape({ text });
  const sizes = (text) => text.split(/[\s,]+/).filter(Boolean).map((size) => (/^\d+$/.test(size) ? +size : size));

  const formula = textField("Formula", retype, { class: "code" });
  const curve = textField("Model: y =", retype, { class: "code" });
  const target = select("Column to predict", [], (target) => reshape({ target, loss: null, loss_settings: {} }), "whole");
  const hidden = textField("Hidden layers", (text) => reshape({ hidden: sizes(text) }), { placeholder: "none" });
  const activation = select("Activation", options(catalogue.activations), (activation) => experiment.changeProblem({ activation }));
  const loss = select("Loss", [], (loss) => experiment.changeProblem({ loss, loss_settings: {} }), "whole");
  const lossSettings = html("div", { class: "fields whole" });
  const showLossSettings = settingsPanel(lossSettings, (loss_settings) => experiment.changeProblem({ loss_settings }));
  hidden.element.classList.remove("whole");

  function showScene() {
    const { kind, text, hidden: layers = [] } = problem();
    const [surface, table] = [named(catalogue.surfaces, text), catalogue.tables.find(({ key }) => key === text)];
    const hasLayers = kind === "pattern" || kind === "table";
    const visible = [[formula, kind === "formula"], [curve, kind === "points" && text], [target, table], [hidden, hasLayers], [activation, hasLayers]];
    for (const [control, isShown] of visible) control.element.hidden = !isShown;
    formula.value = curve.value = surface?.text ?? text;
    hidden.value = layers.join(", ");
    activation.value = problem().activation;
    if (table) target.offer(table.columns.map((name) => [name, name]));
    target.value = problem().target ?? table?.target;
  }

  function showResult() {
    const { losses, loss: chosen, about } = experiment.result.problem;
    loss.element.hidden = !losses.length;
    loss.offer(options(catalogue.losses.filter(({ name }) => losses.includes(name))));
    loss.value = chosen;
    showLossSettings(losses.length ? named(catalogue.losses, chosen) : null, problem().loss_settings);
    parts.about.textContent = about;
  }

  put(parts.fields, bound(experiment, picker, () => entryOf(problem(), catalogue)),
    [formula, curve, target, hidden, activation, loss].map((control) => control.element), lossSettings);
  loss.element.hidden = true;
  startFields(parts.start, experiment);
  acceptUploads(parts, experiment, catalogue, (key) => {
    picker.offer(menu(catalogue));
    open(`table:${key}`);
  });
  experiment.on("change", showScene);
  experiment.on("paths", showResult);
}

/** A box for each parameter's start, where there are few enough to have names. */
function startFields(element, experiment) {
  let [shown, fields] = ["", []];
  const start = () => experiment.scene.start ?? experiment.result.problem.start;
  experiment.on("paths", () => {
    const { names } = experiment.result.problem;
    if (shown !== JSON.stringify(names)) {
      fields = names.map((name, index) => numberField(`Start ${name}`, (value) => experiment.result && experiment.moveStart(start().with(index, value))));
      put(element, fields.map((field) => field.element));
    }
    shown = JSON.stringify(names);
    fields.forEach((field, index) => (field.value = start()[index]));
  });
}

function acceptUploads({ upload, file }, experiment, catalogue, open) {
  const lane = experiment.lane("upload", (table) => {
    catalogue.tables = [...catalogue.tables.filter(({ key }) => key !== table.key), table];
    open(table.key);
  });
  upload.onclick = () => file.click();
  file.onchange = () => {
    const [chosen] = file.files;
    if (!chosen) return;
    if (chosen.size > catalogue.upload.bytes) experiment.refuse(catalogue.upload.refusal);
    else lane.ask(chosen, `upload?name=${encodeURIComponent(chosen.name)}`);
    file.value = "";
  };
}
