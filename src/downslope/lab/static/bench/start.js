// A box for each parameter's start, where there are few enough to have names.

import { numberField } from "../controls.js";
import { put } from "../dom.js";

export function startFields(element, experiment) {
  let [shown, fields] = ["", []];
  const start = () => experiment.scene.start ?? experiment.result.problem.start;
  const field = (name, index) =>
    numberField(`Start ${name}`, (value) => {
      if (experiment.result) experiment.moveStart(start().with(index, value));
    });

  experiment.on("paths", () => {
    const { names } = experiment.result.problem;
    if (shown !== JSON.stringify(names)) {
      fields = names.map(field);
      put(
        element,
        fields.map((each) => each.element),
      );
    }
    shown = JSON.stringify(names);
    fields.forEach((each, index) => (each.value = start()[index]));
  });
}
