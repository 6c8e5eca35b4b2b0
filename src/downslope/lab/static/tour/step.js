// One step, with numbers that can be edited.

import { numberField } from "../controls.js";
import { number, put, rounded, svg } from "../dom.js";
import { Stage, dot, through } from "../stage.js";
import { arrow } from "../views/arrows.js";
import { lesson } from "./setups.js";

const FIRST = { weight: 5, rate: 0.1, gradient: 4 };
const LABELS = { weight: "Weight", rate: "Rate", gradient: "Gradient" };

export function step(parts, signal) {
  let numbers = FIRST;
  let answer = null;
  const stage = new Stage(parts.chart, signal, () => marks(stage, answer));
  const ask = lesson("one_step", signal, parts.fault, (arrived) => {
    answer = arrived;
    parts.next.value = number(answer.after[0], 6);
    put(parts.fault);
    stage.draw(answer.figure);
  });
  const fields = Object.entries(LABELS).map(([name, label]) => {
    const field = numberField(label, (value) => change({ [name]: value }));
    put(parts[name], field.element);
    return [name, field];
  });

  function change(changes) {
    numbers = { ...numbers, ...changes };
    for (const [name, field] of fields) field.value = numbers[name];
    parts.next.value = "…";
    ask(numbers);
  }

  parts.reset.onclick = () => change(FIRST);
  parts.again.onclick = () =>
    change({ weight: rounded(answer.after[0], 6), gradient: rounded(answer.next_gradient, 6) });
  change(FIRST);
}

function marks(stage, { before, after, tangent, gradient }) {
  const [from, to] = [stage.place(before), stage.place(after)];
  const side = Math.sign(gradient) || 1;
  const words = {
    x: from[0] - 4 * side,
    y: from[1] - 18,
    "text-anchor": side > 0 ? "end" : "start",
  };
  return [
    svg("path", { class: "tangent", d: through(tangent.map((point) => stage.place(point))) }),
    svg("text", words, `slope ${number(gradient)}`),
    svg("path", { class: "cursor", d: `M${to[0]} ${from[1]}V${to[1]}` }),
    dot(from, 8, { class: "ball before" }),
    arrow(from, [to[0] - from[0], 0], "var(--ink)", 2),
    dot(to, 8, { class: "ball after" }),
  ];
}
