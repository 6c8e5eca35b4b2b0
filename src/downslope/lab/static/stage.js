// A Plotly figure with a light SVG layer over it, for all that moves or can be dragged.

import { clamp, html, put, svg } from "./dom.js";
import { Grip } from "./grip.js";
import { draw, erase } from "./shared/plots.js";

const FAR = 1e5; // pixels: SVG loses lines whose ends are much further off

export class Stage {
  #handles = [];

  /** `paint` gives the layer's marks whenever they, or the axes under them, have changed. */
  constructor(element, signal, paint = () => []) {
    Object.assign(this, { element, signal, paint });
    this.plot = html("div", { class: "plot" });
    this.marks = svg("g");
    this.area = svg("svg", {}, this.marks); // clips to the axes
    this.grips = svg("g");
    put(element, this.plot, svg("svg", { class: "layer" }, this.area, this.grips));
    element.classList.add("stage");
    signal.addEventListener("abort", () => erase(this.plot));
  }

  async draw(figure, { hover = false } = {}) {
    if (this.signal.aborted) return;
    this.figure = figure;
    const layout = "scene" in figure.layout ? figure.layout : { ...figure.layout, dragmode: false };
    const config = { displayModeBar: false, staticPlot: !hover, doubleClick: false };
    await draw(this.plot, structuredClone({ data: figure.data, layout }), config);
    this.plot.removeAllListeners?.("plotly_afterplot");
    this.plot.on?.("plotly_afterplot", () => this.repaint());
    this.repaint();
  }

  clear() {
    this.figure = null;
    erase(this.plot);
    this.repaint();
  }

  /** Plotly's own axes, which know where each value is drawn; none for a 3-D figure. */
  get axes() {
    const { xaxis, yaxis } = this.plot._fullLayout ?? {};
    const isFlat = this.figure && !("scene" in this.figure.layout);
    return isFlat && xaxis?._length > 0 ? [xaxis, yaxis] : null;
  }

  /** Pixels within the axes, or null for a point that has no place. */
  place([across, up]) {
    const { xaxis, yaxis } = this.plot._fullLayout;
    const [x, y] = [xaxis.c2p(across ?? NaN), yaxis.c2p(up ?? NaN)];
    if (!Number.isFinite(x + y)) return null;
    const shrink = Math.min(1, FAR / Math.hypot(x, y));
    return [x * shrink, y * shrink];
  }

  /** The point at these pixels, kept inside the axes and rounded to about a pixel. */
  pointAt(pixels) {
    return this.axes.map((axis, index) => {
      const value = axis.p2c(clamp(pixels[index], 0, axis._length));
      const digits = Math.ceil(-Math.log10(Math.abs(axis.p2c(1) - axis.p2c(0))));
      return Number(value.toFixed(clamp(digits, 0, 100)));
    });
  }

  pixelsOf({ clientX, clientY }) {
    const [{ left, top }, [x, y]] = [this.plot.getBoundingClientRect(), this.axes];
    return [clientX - left - x._offset, clientY - top - y._offset];
  }

  holds(pixels) {
    return (
      Boolean(pixels) &&
      this.axes.every((axis, index) => pixels[index] >= -1 && pixels[index] <= axis._length + 1)
    );
  }

  repaint() {
    this.grips.style.display = this.axes ? "" : "none";
    if (!this.axes) return void put(this.marks);
    const [x, y] = this.axes;
    const box = { x: x._offset, y: y._offset, width: x._length, height: y._length };
    for (const [name, value] of Object.entries(box)) this.area.setAttribute(name, value);
    this.grips.setAttribute("transform", `translate(${box.x} ${box.y})`);
    put(this.marks, this.paint());
    this.#handles.forEach((handle) => handle.show());
  }

  /** Add something that can be dragged. The options are those of a `Grip`. */
  handle(options) {
    const grip = new Grip(this, options);
    this.grips.append(grip.element);
    this.#handles.push(grip);
    return grip;
  }

  /** Call `listener` with the pixels of a pointer event on the bare figure. */
  onGround(type, listener) {
    this.plot.addEventListener(type, (event) => {
      const pixels = this.axes && this.pixelsOf(event);
      if (!event.button && this.holds(pixels)) listener(pixels, event);
    });
  }
}

/** Most of a path's steps are too short to see, and leaving those out makes it cheap to paint. */
function visible(pixels) {
  let last = null;
  return pixels.filter((at) => {
    const isSame = at && last && Math.abs(at[0] - last[0]) + Math.abs(at[1] - last[1]) < 1.5;
    if (!isSame) last = at;
    return !isSame;
  });
}

const written = ([x, y]) => `${Math.round(10 * x) / 10} ${Math.round(10 * y) / 10}`;

/** SVG path data through these pixels, with a gap at each null. */
export const through = (pixels) =>
  visible(pixels)
    .map((at, i, all) => (at ? (all[i - 1] ? "L" : "M") + written(at) : ""))
    .join("");
export const dots = (pixels) =>
  visible(pixels)
    .map((at) => (at ? `M${written(at)}h0` : ""))
    .join("");
export const dot = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
