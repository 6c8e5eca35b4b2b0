// A scene, its runs and the moment being looked at. Views listen to it and never to each other.
//
// Events, in the order that a change causes them:
//   replace  the problem is another one: forget what was drawn
//   change   the scene is new, and nothing has been computed for it yet
//   paths    its runs have arrived: draw them at once
//   settled  nothing has changed for a moment, so heavier work is worth starting
//   time     the moment has moved
//   arrows   a step has been worked through
//   refusal  the scene cannot be run
// and, from the views that own them: diagnoses, found (a rate), play and stepped.

import { Lane } from "./api.js";
import { clamp } from "./dom.js";

const QUIET_MS = 130;

export class Experiment {
  #listeners = {};
  #lanes = [];
  #quiet = null;
  #time = null; // null: the end, wherever that moves to
  result = null;
  refusal = null;
  arrows = null;

  /** It ends, with all that it has asked for, when `signal` is aborted. */
  constructor(scene, signal) {
    Object.assign(this, { scene, signal });
    this.paths = this.lane("paths", (result) => this.#arrive(result));
    signal.addEventListener("abort", () => this.#dropAll());
    queueMicrotask(() => this.change({}));
  }

  on(events, listener) {
    for (const event of events.split(" ")) (this.#listeners[event] ??= []).push(listener);
  }

  once(event, listener) {
    const only = () => {
      this.#listeners[event] = this.#listeners[event].filter((each) => each !== only);
      listener();
    };
    this.on(event, only);
  }

  emit(event) {
    if (!this.signal.aborted) this.#listeners[event]?.forEach((listener) => listener());
  }

  lane(route, show, refuse = (refusal) => this.refuse(refusal)) {
    const lane = new Lane(route, show, refuse);
    this.#lanes.push(lane);
    return lane;
  }

  /** Whether there are runs to ask further questions about. */
  get canAsk() {
    return Boolean(this.result) && !this.refusal && !this.signal.aborted;
  }

  get recipe() {
    return this.scene.runs[0];
  }

  change(changes) {
    this.scene = { ...this.scene, ...changes };
    clearTimeout(this.#quiet);
    this.paths.ask(this.scene);
    this.emit("change");
  }

  changeRecipe(changes) {
    this.change({
      runs: [{ ...this.recipe, ...changes, original: false }, ...this.scene.runs.slice(1)],
    });
  }

  moveStart(start) {
    this.scene = { ...this.scene, start };
    this.changeRecipe({});
  }

  changeProblem(changes, others = {}) {
    this.change({ problem: { ...this.scene.problem, ...changes }, ...others });
  }

  /** Go to another scene altogether. No answer about this one will be shown. */
  replace(scene) {
    this.#dropAll();
    [this.scene, this.result, this.#time] = [scene, null, null];
    this.emit("replace");
    this.change({});
  }

  refuse(refusal) {
    this.refusal = refusal;
    this.emit("refusal");
  }

  get end() {
    return this.result?.end ?? 0;
  }

  get time() {
    return Math.min(this.#time ?? Infinity, this.end);
  }

  set time(time) {
    this.#time = time < this.end ? clamp(time, 0, this.end) : null;
    this.emit("time");
  }

  /** The step to work through: the next one or, once the run is over, the first. */
  get nextStep() {
    return this.time < this.end ? Math.floor(this.time) : 0;
  }

  #arrive(result) {
    [this.result, this.refusal] = [result, null];
    this.emit("paths");
    if (this.paths.isIdle) this.#quiet = setTimeout(() => this.emit("settled"), QUIET_MS);
  }

  #dropAll() {
    clearTimeout(this.#quiet);
    this.#lanes.forEach((lane) => lane.drop());
  }
}

/** The index of the last of these ascending times that is not after `time`. */
export const indexAt = (times, time) =>
  Math.max(
    times.findLastIndex((each) => each <= time + 1e-9),
    0,
  );
