// The choice of loss: one that suits the task, with its settings, or a formula of your own.

import { select, textField } from "../controls.js";
import { html } from "../dom.js";
import { named, options, settingsPanel } from "./settings.js";

const OWN = "|prediction - target|^1.5";

export function lossFields(experiment, catalogue) {
  const choose = (loss) => loss.trim() && experiment.changeProblem({ loss, loss_settings: {} });
  const loss = select("Loss", [], choose, "whole");
  const typed = textField("Loss formula", choose, { class: "code" }, "whole");
  const settings = html("div", { class: "fields whole" });
  const showSettings = settingsPanel(settings, (loss_settings) =>
    experiment.changeProblem({ loss_settings }),
  );
  const group = html(
    "div",
    { class: "fields whole", hidden: true },
    loss.element,
    typed.element,
    settings,
  );

  experiment.on("paths", () => {
    const { losses, loss: chosen, task } = experiment.result.problem;
    const { problem } = experiment.scene;
    const suited = options(catalogue.losses.filter(({ name }) => losses.includes(name)));
    const isTyped = chosen === "formula";
    group.hidden = !losses.length;
    typed.element.hidden = !isTyped;
    loss.offer(task === "regression" ? [...suited, [OWN, "Your own formula…"]] : suited);
    loss.value = isTyped ? OWN : chosen;
    typed.value = problem.loss;
    showSettings(isTyped ? null : named(catalogue.losses, chosen), problem.loss_settings);
  });
  return group;
}
