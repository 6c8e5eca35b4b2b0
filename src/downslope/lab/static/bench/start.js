// A box for each parameter's start, where there are few enough to have names.

import { numberField } from "../controls.js";
import { put } from "../dom.js";

const NONE = { names: [], start: [] };

export function startFields(element, experiment) {
  let [known, fields] = [NONE, []];
  const start = () => experiment.scene.start ?? known.start;
  const field = (name, index) =>
    numberField(`Start ${name}`, (value) => experiment.moveStart(start().with(index, value)));

  function show(problem) {
    if (JSON.stringify(problem.names) !== JSON.stringify(known.names)) {
      fields = problem.names.map(field);
      put(
        element,
        fields.map((each) => each.element),
      );
    }
    known = problem;
    fields.forEach((each, index) => (each.value = start()[index]));
  }

  // A formula may be undefined at its start. Then there is no run, and the boxes are the way out.
  const lane = experiment.lane("start", show, () => show(NONE));
  experiment.on("refusal", () => experiment.result || lane.ask(experiment.scene));
  experiment.on("paths", () => show(experiment.result.problem));
}
