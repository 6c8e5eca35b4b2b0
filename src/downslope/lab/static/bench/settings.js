// Controls for the settings that Python's catalogue lists for an optimiser, schedule or loss.

import { numberField } from "../controls.js";
import { put } from "../dom.js";
import { slider } from "../slider.js";

const SHARES = ["momentum", "beta1", "beta2", "alpha", "quantile"]; // these lie between 0 and 1

/** Gives a function that shows a choice's settings in `element`. */
export function settingsPanel(element, change) {
  let [shown, controls, current] = [null, {}, {}];

  function build(name, usual) {
    const label = name[0].toUpperCase() + name.slice(1).replace("_", " ");
    const set = (value) => change({ ...current, [name]: value });
    if (SHARES.includes(name)) return slider(label, { min: 0, max: 0.999, step: 0.001 }, set);
    return numberField(label, set, usual == null ? { placeholder: "auto" } : {});
  }

  return (choice, values = {}) => {
    const usual = choice?.settings ?? {};
    current = values;
    if (choice !== shown) {
      controls = Object.fromEntries(
        Object.entries(usual).map(([name, value]) => [name, build(name, value)]),
      );
      put(
        element,
        Object.values(controls).map((control) => control.element),
      );
    }
    shown = choice;
    for (const [name, control] of Object.entries(controls))
      control.value = name in values ? values[name] : usual[name];
  };
}

export const named = (choices, name) => choices.find((choice) => choice.name === name);
export const options = (choices) => choices.map(({ name, title }) => [name, title]);
