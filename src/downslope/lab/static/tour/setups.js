// What the stops share: ways to start an experiment, and the scenes that come up more than once.

import { Lane } from "../api.js";
import { LINE_POINTS } from "../bench/presets.js";
import { html, put } from "../dom.js";
import { Experiment } from "../experiment.js";
import { mountViews } from "../views/mount.js";

export const NOISY_LINE = { kind: "table", text: "sample:line" };
export const WITH_OUTLIER = LINE_POINTS.with(8, [1.7, 1]);
export const LINE_LOSSES = ["MSE", "MAE", "Huber"];

export const formula = (text) => ({ kind: "formula", text });
export const TWO_VALLEYS = {
  problem: formula("two_valleys"),
  runs: [{ lr: 0.02, steps: 200 }],
  start: [1.5, 1.1],
  window: [
    [-1.65, 1.65],
    [-1.3, 1.3],
  ],
};

/** Run a scene, and show it in the views under `root`. */
export function exhibit(root, scene, signal) {
  const experiment = new Experiment(scene, signal);
  mountViews(root, experiment);
  return experiment;
}

/** Gives a function that asks for a lesson. A refusal is written in `element`. */
export function lesson(route, signal, element, show) {
  const refuse = (refusal) => put(element, html("small", { class: "fault" }, refusal));
  const lane = new Lane(route, show, refuse);
  signal.addEventListener("abort", () => lane.drop());
  return (question) => lane.ask(question);
}
