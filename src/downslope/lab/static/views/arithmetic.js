// One step, worked through: the rule in words, then the same lines with the run's own numbers.

import { html, number, partsOf, put, throttled } from "../dom.js";

const block = (heading, lines) =>
  html(
    "div",
    { class: "working" },
    html("h3", {}, heading),
    lines.map(({ subject, sum, result }) =>
      html(
        "p",
        {},
        html("span", { class: "muted" }, `${subject} = `),
        sum,
        result && [" = ", html("b", {}, result)],
      ),
    ),
  );

export function arithmeticView(details, experiment) {
  const element = partsOf(details).worked;
  const lane = experiment.lane("step", show, refuse);

  function refuse(refusal) {
    point(null);
    put(element, html("p", { class: "muted" }, refusal));
  }

  function point(arrows) {
    experiment.arrows = arrows;
    experiment.emit("arrows");
  }

  function show(worked) {
    const { step, loss, size, rule, parameters } = worked;
    const some =
      size > parameters.length
        ? `, for the ${parameters.length} of ${number(size, 9)} weights that move furthest`
        : "";
    put(
      element,
      html(
        "p",
        { class: "muted" },
        `From step ${number(step, 7)} to ${number(step + 1, 7)}, at a loss of ${loss}${some}.`,
      ),
      html(
        "div",
        { class: "workings" },
        block("The rule", rule),
        parameters.map(({ name, lines }) => block(`For ${name}`, lines)),
      ),
    );
    point(worked);
  }

  let asked = null;
  function ask() {
    const { scene, nextStep } = experiment;
    if (!experiment.canAsk || !details.open) return;
    if (asked?.scene !== scene || asked.nextStep !== nextStep)
      lane.ask({ ...scene, time: nextStep });
    asked = { scene, nextStep };
  }

  function forget() {
    asked = null;
    lane.drop();
    if (experiment.arrows) point(null);
  }

  experiment.on("change", forget);
  experiment.on("settled", ask);
  experiment.on("time", throttled(ask, 60));
  details.ontoggle = () => {
    forget();
    ask();
  };
  experiment.on("stepped", () => (details.open = true));
}
