// The buttons over a landscape: zoom, and map or 3-D.

import { choice } from "../controls.js";
import { clamp, html, put } from "../dom.js";
import { indexAt } from "../experiment.js";
import { iconButton } from "../icons.js";

const ZOOM = 1.6;

export function landscapeTools(element, experiment) {
  /** The ball stays where it is on the page. */
  function zoom(factor) {
    const [{ points, times }] = experiment.result.runs;
    const ball = points[indexAt(times, experiment.time)];
    const window = experiment.scene.window?.map(([low, high], axis) => {
      const about = clamp(ball[axis] ?? low, low, high);
      return [about + factor * (low - about), about + factor * (high - about)];
    });
    experiment.change({ window });
  }

  const zooms = html(
    "span",
    { class: "row", hidden: true },
    iconButton("Zoom in", () => zoom(1 / ZOOM)),
    iconButton("Zoom out", () => zoom(ZOOM)),
    iconButton("Fit the view to the path", () =>
      experiment.change({ window: null, start: start() }),
    ),
  );
  // Until a start is given, a named surface is shown over its own usual range.
  const start = () => experiment.scene.start ?? experiment.result.problem.start;
  const views = { contour: "Map", surface: "3-D" };
  const view = choice("View", views, (view) => experiment.change({ view }));
  put(element, zooms, view.element);
  experiment.on("replace", () => (zooms.hidden = true));
  experiment.on("paths", () => {
    const { runs, problem } = experiment.result;
    zooms.hidden = !runs[0].points;
    view.element.hidden = problem.size < 2;
    view.value = experiment.scene.view ?? "contour";
  });
}
