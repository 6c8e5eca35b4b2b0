// One run's path on a map: the way so far, the way ahead, and a ball between them.

import { colour, svg } from "../dom.js";
import { indexAt } from "../experiment.js";
import { dot, dots, through } from "../stage.js";

const LAST_LEAPS = 2;
const MOST_DOTS = 600; // with more steps than this, a dot for each only thickens the line

export function trailMarks(stage, { points, times }, time, index) {
  const pixels = points.map((point) => stage.place(point));
  // A path that has left for good is not drawn as it flies back and forth overhead.
  pixels.fill(
    null,
    Math.max(
      pixels.findLastIndex((at) => stage.holds(at)),
      0,
    ) +
      1 +
      LAST_LEAPS,
  );
  const now = indexAt(times, time);
  const [here, next] = [pixels[now], pixels[now + 1]];
  const share = next ? (time - times[now]) / (times[now + 1] - times[now]) : 0;
  const ball = here?.map((pixel, axis) => pixel + share * ((next ?? here)[axis] - pixel));
  const walked = pixels.slice(0, now + 1);
  return svg(
    "g",
    { class: "path", style: `color: ${colour(index)}` },
    next && svg("path", { class: "ahead", d: through(pixels.slice(now)) }),
    svg("path", { class: "walked", d: through([...walked, ball]) }),
    pixels.length < MOST_DOTS && svg("path", { class: "steps", d: dots(walked) }),
    ball && dot(ball, 7, { class: "ball" }),
  );
}
