// The loss curves, with a cursor at the moment being looked at.
//
// Plotly takes several frames to draw them. So during a drag they are sketched on the layer, and
// Plotly is called only now and then, to fit the axes.

import { partsOf, svg, throttled } from "../dom.js";
import { Stage, through } from "../stage.js";

const REFIT_MS = 600;

export function lossView(card, experiment) {
  const stage = new Stage(partsOf(card).chart, experiment.signal, marks);
  let drawn = null;

  function marks() {
    const figure = experiment.result?.figure ?? drawn;
    card.classList.toggle("sketched", figure !== drawn);
    const curves = figure === drawn ? [] : figure.data.filter((trace) => trace.line).map(sketch);
    return [curves, cursor()];
  }

  function sketch({ x, y, line }) {
    const d = through(x.map((step, index) => stage.place([step, y[index]])));
    return svg("path", { d, stroke: line.color, "stroke-width": line.width });
  }

  function cursor() {
    if (experiment.time >= experiment.end) return [];
    const x = stage.axes[0].c2p(experiment.time);
    return [
      svg("rect", { class: "future", x, width: "100%", height: "100%" }),
      svg("path", { class: "cursor", d: `M${x} 0v9999` }),
    ];
  }

  function draw() {
    const figure = experiment.result?.figure;
    if (!figure || figure === drawn) return;
    drawn = figure;
    // A race has a key of its own.
    const showlegend = figure.layout.showlegend && experiment.result.runs.length === 1;
    stage.draw({ ...figure, layout: { ...figure.layout, showlegend } }, { hover: true });
  }

  const refit = throttled(draw, REFIT_MS);
  experiment.on("paths", () => requestAnimationFrame(refit)); // after the frame with the new path
  experiment.on("paths time", () => stage.repaint());
  experiment.on("settled", draw);
}
