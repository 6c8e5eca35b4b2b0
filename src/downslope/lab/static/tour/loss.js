// A line that is moved by hand, with its squared mistakes.

import { LINE_FRAME, LINE_POINTS } from "../bench/presets.js";
import { number, svg } from "../dom.js";
import { Stage, dot, through } from "../stage.js";
import { lesson } from "./setups.js";

const NEAR = 1.15; // times the best loss: as good as a hand can be expected to do

export function loss(parts, signal) {
  const [sides] = LINE_FRAME;
  let ends = [5.5, 4.5];
  let answer = null;
  const stage = new Stage(parts.chart, signal, marks);
  const ask = lesson("line", signal, parts.equation, show);

  function marks() {
    const squares = LINE_POINTS.map(([x, y], index) =>
      square(stage.place([x, y]), stage.place([x, answer.predictions[index]])),
    );
    const line = through(ends.map((height, side) => stage.place([sides[side], height])));
    return [...squares, svg("path", { class: "by-hand", d: line })];
  }

  function show(arrived) {
    answer = arrived;
    const [slope, bias] = answer.params.map((value) => value.toFixed(2).replace("-", "−"));
    parts.equation.value = `y = ${slope}x + ${bias}`;
    parts.loss.value = number(answer.loss, 3);
    parts.loss.classList.toggle("near", answer.loss < NEAR * answer.best.loss);
    parts.best.value = number(answer.best.loss, 3);
    if (stage.figure) stage.repaint();
    else stage.draw(answer.figure);
  }

  function moveTo(heights) {
    ends = heights;
    ask({ points: LINE_POINTS, frame: LINE_FRAME, ends });
  }

  ["The left end of the line", "The right end of the line"].forEach((label, side) =>
    stage.handle({
      label,
      kind: "end",
      at: () => [sides[side], ends[side]],
      move: ([, height]) => moveTo(ends.with(side, height)),
    }),
  );
  parts.solve.onclick = () => answer && moveTo(answer.best.ends);
  moveTo(ends);
}

/** A square whose side runs from a point to the line. */
function square([x, truth], [, predicted]) {
  const side = Math.abs(truth - predicted);
  const box = { x: truth < predicted ? x - side : x, y: Math.min(truth, predicted) };
  return [
    svg("rect", { class: "square", ...box, width: side, height: side }),
    svg("path", { class: "mistake", d: `M${x} ${truth}V${predicted}` }),
    dot([x, truth], 6, { class: "ball before" }),
  ];
}
