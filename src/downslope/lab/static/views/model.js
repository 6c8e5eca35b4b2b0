// The model over its data, at the moment being looked at. A problem's own points can be edited.

import { partsOf, throttled } from "../dom.js";
import { Stage } from "../stage.js";
import { editPoints } from "./points.js";

export function modelView(card, experiment) {
  const parts = partsOf(card);
  const stage = new Stage(parts.chart, experiment.signal);
  const lane = experiment.lane("model", show, (refusal) => (parts.caption.textContent = refusal));
  const editor = editPoints(stage, {
    points: () =>
      experiment.scene.problem.kind === "points" ? experiment.scene.problem.points : [],
    change: (points) => experiment.changeProblem({ points }),
  });

  function show({ title, caption, figure }) {
    parts.title.textContent = title;
    const isEditable = experiment.scene.problem.kind === "points";
    parts.caption.textContent = isEditable
      ? "Drag a point, click to add one, double-click to remove one."
      : caption;
    parts.add.hidden = !isEditable;
    stage.draw(isEditable ? { ...figure, data: figure.data.slice(1) } : figure);
  }

  const follow = throttled(() => {
    if (experiment.canAsk && experiment.result.problem.has_model) {
      lane.ask({ ...experiment.scene, time: experiment.time });
    }
  }, 45);
  parts.add.onclick = editor.addInMiddle;
  experiment.on("change", editor.refresh);
  experiment.on("paths time", follow);
  experiment.on("paths", () => (card.hidden = !experiment.result.problem.has_model));
}
