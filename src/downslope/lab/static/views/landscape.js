// The landscape: Plotly draws the ground, and the paths move on the layer above it.

import { choice } from "../controls.js";
import { clamp, colour, html, partsOf, put, svg, throttled } from "../dom.js";
import { indexAt } from "../experiment.js";
import { Stage, dot, dots, through } from "../stage.js";
import { arrowLegend, arrowMarks } from "./arrows.js";

export class LandscapeView {
  ground = null; // Python's last answer
  #asked = "";
  #shown = "";

  constructor(card, experiment) {
    const parts = partsOf(card);
    Object.assign(this, { experiment, parts });
    this.stage = new Stage(parts.map, experiment.signal, () => this.#marks());
    this.lane = experiment.lane("landscape", (ground, scene) => this.#show(ground, scene), (refusal) => this.#refuse(refusal));
    const follow = throttled(() => this.#ask(), 90);
    experiment.on("paths", () => (this.stage.repaint(), this.isTrue ? follow() : this.lane.drop()));
    experiment.on("replace", () => ([this.ground, this.#shown] = [null, ""]));
    experiment.on("settled", () => this.#ask());
    experiment.on("time arrows", () => (this.is3d ? this.#rollIn3d() : this.stage.repaint()));
    this.#addStart();
    if (parts.tools) this.#addTools();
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

  get question() {
    const { clientWidth, clientHeight } = this.parts.map;
    const aspect = clamp(Math.round((20 * (clientWidth - 66)) / (clientHeight - 54)) / 20, 0.25, 4);
    return { ...this.experiment.scene, aspect };
  }

  #ask() {
    const { experiment, question } = this;
    if (!experiment.result || experiment.refusal || experiment.signal.aborted) return;
    const isComing = !this.lane.isIdle && this.#asked === this.#gist(question);
    if (isComing || (this.lane.isIdle && this.#shown === this.#gist(question))) return;
    this.#asked = this.#gist(question);
    this.lane.ask(question);
  }

  /** What of a question decides the picture. A map of the parameters does not depend on the runs. */
  #gist(question) {
    const isFixed = this.isTrue && question.view !== "surface";
    return JSON.stringify(isFixed ? [question.problem, question.window, question.aspect] : question);
  }

  async #show(ground, question) {
    const { experiment, parts } = this;
    if (this.isTrue && !question.window) question.window = experiment.scene.window ??= ground.window; // to hold still
    [this.ground, this.#shown] = [ground, this.#gist(question)];
    const { data, layout } = ground.figure;
    const flat = [{ ...data[0], ...(data[0].type === "contour" && { showscale: false }) }];
    parts.note.textContent = ground.note;
    await this.stage.draw({ data: layout.scene ? data : flat, layout: { ...layout, showlegend: false } }, { hover: "scene" in layout });
    if (this.is3d) this.#rollIn3d();
  }

  #refuse(refusal) {
    [this.ground, this.#shown] = [null, ""];
    this.parts.note.textContent = refusal;
    this.stage.draw({ data: [], layout: { xaxis: { visible: false }, yaxis: { visible: false } } });
  }

  #marks() {
    const { experiment, stage, ground } = this;
    if (!experiment.result || !ground) return [];
    const trails = this.isTrue ? experiment.result.runs : ground.trails;
    const paths = trails.map((trail, index) => this.#path(trail, index)).reverse();
    const arrows = this.isTrue && experiment.arrows && arrowMarks(stage, experiment.arrows, experiment.result.runs[0]);
    if (this.parts.legend) put(this.parts.legend, arrows && arrowLegend(arrows));
    return [...paths, arrows?.marks];
  }

  #path({ points, times }, index) {
    const { time } = this.experiment;
    const pixels = points.map((point) => this.stage.place(point));
    const now = indexAt(times, time);
    const [here, next] = [pixels[now], pixels[now + 1]];
    const share = next ? (time - times[now]) / (times[now + 1] - times[now]) : 0;
    const ball = here && here.map((pixel, axis) => pixel + share * ((next ?? here)[axis] - pixel));
    const walked = pixels.slice(0, now + 1);
    return svg("g", { class: "path", style: `color: ${colour(index)}` },
      next && svg("path", { class: "ahead", d: through(pixels.slice(now)) }),
      svg("path", { class: "walked", d: through([...walked, ball]) }),
      walked.length < 600 && svg("path", { class: "steps", d: dots(walked) }),
      ball && dot(ball, 7, { class: "ball" }));
  }

  #rollIn3d = throttled(() => {
    if (!this.is3d || this.experiment.signal.aborted) return;
    const { trails, figure } = this.ground;
    const at = (axis) => trails.map(({ times }, i) => [figure.data[1 + i][axis][indexAt(times, this.experiment.time)]]);
    Plotly.restyle(this.stage.plot, { x: at("x"), y: at("y"), z: at("z") }, trails.map((_, i) => 1 + trails.length + i));
  }, 50);

  #addStart() {
    const { experiment, stage } = this;
    const canMove = () => this.isTrue && this.ground && experiment.result.problem.is_live && !("fixed" in this.parts.map.dataset);
    const at = () => {
      if (!canMove()) return null;
      const start = experiment.scene.start ?? experiment.result.problem.start;
      return start.length === 2 ? start : [start[0], experiment.result.runs[0].points[0][1]];
    };
    const move = (point) => experiment.moveStart(point.slice(0, experiment.result.problem.size));
    const start = stage.handle({ label: "The starting point", kind: "start", at, move });
    stage.onGround("pointerdown", (pixels, event) => {
      if (canMove() && event.pointerType === "mouse") (start.moveTo(pixels), start.drag(event));
    });
    stage.onGround("click", (pixels, event) => canMove() && event.pointerType !== "mouse" && start.moveTo(pixels));
  }

  #addTools() {
    const { experiment } = this;
    const zoom = (factor) => () => {
      const middles = experiment.result.runs[0].points[indexAt(experiment.result.runs[0].times, experiment.time)];
      const window = experiment.scene.window?.map(([low, high], axis) => {
        const about = clamp(middles[axis] ?? low, low, high);
        return [about + factor * (low - about), about + factor * (high - about)];
      });
      experiment.change({ window });
    };
    const button = (text, label, onclick) => html("button", { class: "icon", "aria-label": label, title: label, onclick }, text);
    const zooms = html("span", { class: "row" },
      button("+", "Zoom in", zoom(1 / 1.6)), button("−", "Zoom out", zoom(1.6)),
      button("⌖", "Fit the view to the path", () => experiment.change({ window: null })));
    const view = choice("View", { contour: "Map", surface: "3-D" }, (view) => experiment.change({ view }));
    put(this.parts.tools, zooms, view.element);
    experiment.on("paths", () => {
      zooms.hidden = !this.isTrue || !experiment.result.problem.is_live;
      view.element.hidden = experiment.result.problem.size < 2;
      view.value = experiment.scene.view ?? "contour";
    });
  }
}
