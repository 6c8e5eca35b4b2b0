// The guided tour: the row of stops, the one that the address names, and the way on.

import { fromTemplate, html, partsOf, put } from "../dom.js";
import { batches } from "./batches.js";
import { choosing } from "./choosing.js";
import { landscape } from "./landscape.js";
import { loss } from "./loss.js";
import { questions } from "./questions.js";
import { rate } from "./rate.js";
import { scratch } from "./scratch.js";
import { step } from "./step.js";
import { valley } from "./valley.js";

const SCRIPTS = { loss, choosing, landscape, step, rate, batches, valley, scratch, questions };

export function openTour(root, address, _catalogue, signal) {
  root.append(fromTemplate("tour"));
  const { stops, stop, onward } = partsOf(root);
  const here = stops.children[address - 1] ?? stops.children[0];
  const [before, after] = [here.previousElementSibling, here.nextElementSibling];
  here.ariaCurrent = "step";
  document.title = `${here.title} · Downslope`;
  document.querySelector("#to-tour").hash = here.hash;

  stop.append(fromTemplate(`stop-${here.dataset.stop}`));
  SCRIPTS[here.dataset.stop]?.(partsOf(stop), signal);
  put(
    onward,
    before && html("a", { href: before.hash, rel: "prev" }, `← ${before.title}`),
    html("a", { href: after?.hash ?? "#bench", rel: "next" }, `${after?.title ?? "Workbench"} →`),
  );
}
