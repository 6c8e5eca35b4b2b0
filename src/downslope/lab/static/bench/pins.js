// Pinning runs, so that they race the one under the controls.

import { html, partsOf, rounded } from "../dom.js";
import { playOnce } from "../views/player.js";
import { raceView } from "../views/race.js";

export function pinsPanel(card, experiment, catalogue) {
  const { table, pin, rates, optimizers, hint } = partsOf(card);
  const runs = () => experiment.scene.runs;
  const button = (text, label, onclick) =>
    html("button", { class: "link", "aria-label": label, onclick }, text);
  const edit = (index) =>
    experiment.change({ runs: runs().with(0, runs()[index]).with(index, runs()[0]) });
  const rivals = experiment.lane("rivals", race);

  function actions(index) {
    if (!index) return [];
    const editing = button("Edit", `Edit pinned run ${index}`, () => edit(index));
    return [editing, button("Unpin", `Unpin run ${index}`, () => remove(index))];
  }

  function atRate(factor) {
    return { ...experiment.recipe, lr: rounded(experiment.recipe.lr * factor), original: false };
  }

  function race(runs) {
    experiment.change({ runs });
    playOnce(experiment);
  }

  function remove(index) {
    experiment.change({ runs: runs().toSpliced(index, 1) });
    pin.disabled = false;
    pin.focus();
  }

  raceView(table, experiment, { actions });
  pin.onclick = () => experiment.change({ runs: [...runs(), experiment.recipe] });
  optimizers.onclick = () => rivals.ask(experiment.scene);
  rates.onclick = () => race([1, 0.1, 0.3, 3].map(atRate));
  experiment.on("paths", () => {
    const { is_live } = experiment.result.problem;
    pin.disabled = !is_live || runs().length >= catalogue.most_runs;
    rates.disabled = !is_live || experiment.recipe.optimizer === "lbfgs";
    optimizers.disabled = !is_live;
    hint.hidden = !is_live || runs().length > 1;
  });
}
