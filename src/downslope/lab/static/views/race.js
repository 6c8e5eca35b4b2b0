// A table of the runs: each one's colour, loss and verdict.

import { html, number, put, swatch } from "../dom.js";
import { badge } from "./verdict.js";

export function raceView(element, experiment, { name: nameOf, actions = () => [] } = {}) {
  let rows = [];

  function build() {
    rows = experiment.scene.runs.map((_, index) => {
      const [name, loss, verdict] = [html("span"), html("td", { class: "figure" }), html("td")];
      const row = html(
        "tr",
        {},
        html("th", { scope: "row" }, swatch(index), name),
        loss,
        verdict,
        html("td", { class: "actions" }, actions(index)),
      );
      return { row, name, loss, verdict };
    });
    put(
      element,
      html(
        "table",
        { class: "race" },
        html(
          "tbody",
          {},
          rows.map(({ row }) => row),
        ),
      ),
    );
  }

  experiment.on("change", () => {
    if (rows.length !== experiment.scene.runs.length) build();
    rows.forEach(({ verdict }) => verdict.classList.add("stale"));
  });
  experiment.on("paths", () =>
    experiment.result.runs.slice(0, rows.length).forEach((run, index) => {
      rows[index].name.textContent = nameOf?.(index) ?? run.label;
      rows[index].loss.textContent = `loss ${number(run.loss, 3)}`;
    }),
  );
  experiment.on("diagnoses", () =>
    experiment.diagnoses.forEach((diagnosis, index) => {
      put(rows[index].verdict, badge(diagnosis)).classList.remove("stale");
      rows[index].verdict.title = diagnosis.explanation;
    }),
  );
}
