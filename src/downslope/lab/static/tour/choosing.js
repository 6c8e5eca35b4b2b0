// An outlier under three losses, and cross-entropy against confidence.

import { LINE_FRAME } from "../bench/presets.js";
import { html, number, put, swatch } from "../dom.js";
import { slider } from "../slider.js";
import { Stage, dot } from "../stage.js";
import { editPoints } from "../views/points.js";
import { LINE_LOSSES, WITH_OUTLIER, lesson } from "./setups.js";

export function choosing(parts, signal) {
  outlier(parts, signal);
  confidence(parts, signal);
}

export const slopes = (lines) =>
  lines.map(([slope], index) =>
    html("span", {}, swatch(index), `${LINE_LOSSES[index]}: slope ${slope.toFixed(2)}`),
  );

function outlier(parts, signal) {
  let points = WITH_OUTLIER;
  const [stage, costs] = [new Stage(parts.lines, signal), new Stage(parts.costs, signal)];
  const ask = lesson("outlier", signal, parts.slopes, (answer) => {
    stage.draw({ ...answer.figure, data: answer.figure.data.slice(1) }); // grips stand for the dots
    if (!costs.figure) costs.draw(answer.costs);
    put(parts.slopes, slopes(answer.lines));
  });

  function change(moved) {
    points = moved;
    ask({ points, frame: LINE_FRAME });
  }

  editPoints(stage, { points: () => points, change });
  change(points);
}

function confidence(parts, signal) {
  let place = null;
  const digits = new Stage(parts.digits, signal);
  const curve = new Stage(parts.curve, signal, () => {
    const pixels = curve.place(place);
    return pixels && dot(pixels, 8, { class: "ball after" });
  });
  const ask = lesson("confidence", signal, parts.surprise, (answer, { probability }) => {
    place = [probability, answer.loss];
    put(parts.surprise, `loss = −ln(${probability}) = `, html("b", {}, number(answer.loss, 3)));
    digits.draw(answer.digits);
    if (curve.figure) curve.repaint();
    else curve.draw(answer.curve);
  });
  const range = { min: 0.001, max: 0.999, step: 0.001 };
  const belief = slider("Probability given to the 7", range, (probability) => ask({ probability }));
  put(parts.belief, belief.element);
  belief.value = 0.7;
  ask({ probability: 0.7 });
}
