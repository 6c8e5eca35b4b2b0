// The loss curves, with a cursor at the moment being looked at.

import { partsOf, svg, throttled } from "../dom.js";
import { Stage } from "../stage.js";

export function lossView(card, experiment) {
  const stage = new Stage(partsOf(card).chart, experiment.signal, cursor);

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
    if (!figure) return;
    const showlegend = figure.layout.showlegend && experiment.scene.runs.length === 1; // a race has its own table
    stage.draw({ ...figure, layout: { ...figure.layout, showlegend } }, { hover: true });
  }

  const follow = throttled(draw, 110);
  experiment.on("paths", () => requestAnimationFrame(follow)); // after the frame that shows the path
  experiment.on("time", () => stage.repaint());
}
