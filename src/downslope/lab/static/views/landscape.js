// The landscape: Plotly draws the ground, and the paths move on the layer above it.

import { clamp, html, partsOf, put, swatch, throttled } from "../dom.js";
import { indexAt } from "../experiment.js";
import { Stage } from "../stage.js";
import { arrowLegend, arrowMarks } from "./arrows.js";
import { addStartGrip } from "./start.js";
import { landscapeTools } from "./tools.js";
import { trailMarks } from "./trail.js";

// In pixels: the room that the axes take, that the scale of heights takes, and that it needs.
const [AXES, SCALE, ROOMY] = [[66, 54], 56, 520];

export class LandscapeView {
  ground = null; // Python's last answer
  #asked = "";
  #shown = "";

  constructor(card, experiment) {
    const parts = partsOf(card);
    Object.assign(this, { card, experiment, parts });
    this.stage = new Stage(parts.map, experiment.signal, () => this.#marks());
    this.lane = experiment.lane(
      "landscape",
      (ground, question) => this.#show(ground, question),
      (refusal) => this.#clear(refusal),
    );

    const follow = throttled(() => this.#ask(), 90);
    experiment.on("paths", () => {
      this.stage.repaint();
      if (this.isTrue) follow();
      else this.lane.drop();
    });
    experiment.on("replace", () => this.#forget());
    experiment.on("settled", () => this.#ask());
    experiment.on("time arrows", () => (this.is3d ? this.#rollIn3d() : this.stage.repaint()));

    addStartGrip(this.stage, experiment, () => this.isTrue);
    if (parts.tools) landscapeTools(parts.tools, experiment);
    if (parts.names) experiment.on("paths", () => this.#nameRuns());
    const resizing = new ResizeObserver(throttled(() => this.ground && this.#ask(), 200));
    resizing.observe(parts.map);
    experiment.signal.addEventListener("abort", () => resizing.disconnect());
  }

  /** Whether the axes are the parameters themselves, so that paths need no projecting. */
  get isTrue() {
    return Boolean(this.experiment.result?.runs[0].points);
  }

  get is3d() {
    return Boolean(this.stage.figure?.layout.scene);
  }

  get hasScale() {
    return this.parts.map.clientWidth > ROOMY;
  }

  get question() {
    const { clientWidth, clientHeight } = this.parts.map;
    const exact = (clientWidth - AXES[0] - SCALE * this.hasScale) / (clientHeight - AXES[1]);
    const aspect = clamp(Math.round(20 * exact) / 20, 0.25, 4);
    const { scene } = this.experiment;
    return { ...scene, aspect, view: this.card.dataset.kind ?? scene.view };
  }

  #ask() {
    const { experiment, question } = this;
    if (!experiment.canAsk) return;
    const gist = this.#gist(question);
    if (gist === (this.lane.isIdle ? this.#shown : this.#asked)) return;
    this.#asked = gist;
    this.lane.ask(question);
  }

  /** What of a question decides the picture. A map of the parameters needs none of the runs. */
  #gist(question) {
    const isFixed = this.isTrue && question.view !== "surface";
    const { problem, window, aspect } = question;
    return JSON.stringify(isFixed ? [problem, window, aspect] : question);
  }

  async #show(ground, question) {
    if (this.isTrue && !question.window) {
      // From now on the map holds still, however the path moves.
      question.window = this.experiment.scene.window ??= ground.window;
    }
    [this.ground, this.#shown] = [ground, this.#gist(question)];
    this.parts.note.textContent = ground.note;
    const { data, layout } = ground.figure;
    const is3d = "scene" in layout;
    const traces = is3d ? data : [{ ...data[0], showscale: this.hasScale }];
    const figure = { data: traces, layout: { ...layout, showlegend: false } };
    await this.stage.draw(figure, { hover: is3d });
    if (is3d) this.#rollIn3d();
  }

  #forget() {
    [this.ground, this.#shown] = [null, ""];
  }

  #clear(reason) {
    this.#forget();
    this.parts.note.textContent = reason;
    this.stage.clear();
  }

  #marks() {
    const { experiment, stage, ground } = this;
    if (!experiment.result || !ground) return [];
    const { runs } = experiment.result;
    const trails = this.isTrue ? runs : ground.trails;
    const paths = trails.map((trail, index) => trailMarks(stage, trail, experiment.time, index));
    const arrows =
      this.isTrue && experiment.arrows && arrowMarks(stage, experiment.arrows, runs[0]);
    if (this.parts.legend) put(this.parts.legend, arrows && arrowLegend(arrows));
    return [...paths.reverse(), arrows?.marks];
  }

  /** On the workbench, the table of a race may be out of sight, so the map names the runs too. */
  #nameRuns() {
    const { runs } = this.experiment.result;
    const names = runs.map(({ label }, index) => html("span", {}, swatch(index), label));
    put(this.parts.names, runs.length > 1 && names);
  }

  /** The figure's traces are the ground, a line for each trail, and then a ball for each. */
  #rollIn3d = throttled(() => {
    const { ground, experiment } = this;
    if (!ground?.figure.layout.scene || !this.is3d || experiment.signal.aborted) return;
    const { trails, figure } = ground;
    this.parts.legend?.replaceChildren();
    const at = (axis) =>
      trails.map(({ times }, i) => [figure.data[1 + i][axis][indexAt(times, experiment.time)]]);
    const balls = trails.map((_, i) => 1 + trails.length + i);
    Plotly.restyle(this.stage.plot, { x: at("x"), y: at("y"), z: at("z") }, balls);
  }, 50);
}
