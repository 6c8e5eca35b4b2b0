// Arrows for what goes into a step. All are magnified alike, so they still add up.

import { colour, html, number, rounded, svg } from "../dom.js";
import { indexAt } from "../experiment.js";

const ARROWS = {
  gradient: { label: "against the gradient", paint: colour(2) },
  momentum: { label: "momentum", paint: colour(3) },
  step: { label: "step taken", paint: "var(--ink)" },
};
const SHORTEST = 48; // pixels, for the longest of them

export function arrow([x, y], [dx, dy], paint, width) {
  const length = Math.hypot(dx, dy);
  if (!(length > 3)) return null;
  const transform = `translate(${x} ${y}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})`;
  const d = `M0 0H${length}m-8-4.5l8 4.5l-8 4.5`;
  return svg(
    "g",
    { class: "arrow", transform },
    svg("path", { d, stroke: "var(--card)", "stroke-width": width + 2.5, opacity: 0.7 }),
    svg("path", { d, stroke: paint, "stroke-width": width }),
  );
}

export function arrowMarks(stage, { at, arrows, step }, { points, times }) {
  // With one parameter the arrows lie level, at the height of the loss.
  const from = stage.place(at.length === 2 ? at : [at[0], points[indexAt(times, step)][1]]);
  const pixelsPerUnit = stage.axes.map((axis) => axis._m);
  const names = Object.keys(arrows).filter((name) => arrows[name].every(Number.isFinite));
  const vectors = names.map((name) =>
    [0, 1].map((axis) => (arrows[name][axis] ?? 0) * pixelsPerUnit[axis]),
  );
  const longest = Math.max(...vectors.map((vector) => Math.hypot(...vector)));
  if (!stage.holds(from) || !(longest > 1e-9 && longest < 1e5)) return null;
  const factor = longest < SHORTEST ? rounded((1.3 * SHORTEST) / longest, 1) : 1;
  const marks = names.map((name, index) => {
    const magnified = vectors[index].map((part) => part * factor);
    return arrow(from, magnified, ARROWS[name].paint, name === "step" ? 1.6 : 3.6);
  });
  return { marks, names, factor };
}

export function arrowLegend({ names, factor }) {
  const entry = ({ paint, label }) =>
    html("span", {}, html("b", { style: `color: ${paint}` }, "→ "), label);
  const scale = factor > 1 && html("span", {}, `shown × ${number(factor)}`);
  return [names.map((name) => entry(ARROWS[name])), scale];
}
