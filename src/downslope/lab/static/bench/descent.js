// The panel that sets how to descend: optimiser, rate, length, batches and schedule.

import { bound, numberField, select } from "../controls.js";
import { html, put, rounded } from "../dom.js";
import { slider } from "../slider.js";
import { rateSlider } from "../views/rate.js";
import { named, options, settingsPanel } from "./settings.js";

export function descentPanel(panel, experiment, catalogue) {
  const set = (changes) => experiment.changeRecipe(changes);
  const ofRecipe = (control, name) => bound(experiment, control, () => experiment.recipe[name]);
  const group = (...children) => html("div", { class: "fields whole" }, children);

  function reseed(seed) {
    experiment.changeProblem({ seed });
    set({}); // so that it is no longer the run that the lab was opened with
  }

  const optimizer = select(
    "Optimiser",
    options(catalogue.optimizers),
    (optimizer) => set({ optimizer, settings: {} }),
    "whole lead",
  );
  const suggest = html("button", { class: "link whole suggest", disabled: true });
  suggest.onclick = () => set({ lr: rounded(experiment.found.lr) });
  const steps = slider("Steps", { min: 1, max: 10000, log: true, whole: true }, (steps) =>
    set({ steps }),
  );
  const batch = numberField("Batch size", (batch_size) => set({ batch_size }), {
    placeholder: "all rows",
    min: 1,
    step: 1,
  });
  const seed = numberField("Seed", reseed, { min: 0, step: 1 });
  const clip = numberField("Clip gradient at", (clip) => set({ clip }), {
    placeholder: "never",
    min: 0,
  });
  const schedule = select("Schedule", options(catalogue.schedules), (schedule) =>
    set({ schedule, schedule_settings: {} }),
  );

  const [own, timing] = [group(), group()];
  const showOwn = settingsPanel(own, (settings) => set({ settings }));
  const showTiming = settingsPanel(timing, (schedule_settings) => set({ schedule_settings }));
  const rate = group(rateSlider(experiment), suggest);
  const rows = group(
    ofRecipe(batch, "batch_size"),
    bound(experiment, seed, () => experiment.scene.problem.seed ?? 0),
  );
  const pace = group(rows, ofRecipe(schedule, "schedule"), ofRecipe(clip, "clip"), timing);
  put(panel, ofRecipe(optimizer, "optimizer"), rate, own, ofRecipe(steps, "steps"), pace);

  experiment.on("change", () => {
    const { recipe } = experiment;
    rate.hidden = pace.hidden = recipe.optimizer === "lbfgs"; // it finds each step's length itself
    timing.hidden = recipe.schedule === "constant" && !recipe.schedule_settings.warmup;
    showOwn(named(catalogue.optimizers, recipe.optimizer), recipe.settings);
    showTiming(named(catalogue.schedules, recipe.schedule), recipe.schedule_settings);
  });
  experiment.on("paths", () => {
    const { problem } = experiment.result;
    rows.hidden = !problem.rows;
    batch.input.placeholder = problem.has_own_batches ? "the loader's" : "all rows";
    panel.disabled = !problem.is_live;
  });
  experiment.on("replace", () => (panel.disabled = false));
  experiment.on("found", () => {
    const { found } = experiment;
    suggest.disabled = !found;
    if (found) suggest.textContent = `Use the suggested rate, ${rounded(found.lr)}`;
  });
}
