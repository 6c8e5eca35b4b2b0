// A Plotly figure with a light SVG layer over it, for all that moves or can be dragged.

import { clamp, html, put, svg } from "./dom.js";
import { draw, erase } from "./shared/plots.js";

const FAR = 1e5; // pixels: SVG loses lines whose ends are much further off
const KEYS_HINT = "Move it with the arrow keys.";
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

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
    return xaxis?._length > 0 && this.figure && !("scene" in this.figure.layout)
      ? [xaxis, yaxis]
      : null;
  }

  /** Pixels within the axes, or null for a point that has no place. */
  place(point) {
    const pixels = this.axes.map((axis, index) =>
      point[index] == null ? NaN : axis.c2p(point[index]),
    );
    const shrink = Math.min(1, FAR / Math.hypot(...pixels));
    return pixels.every(Number.isFinite)
      ? pixels.map((pixel) => Math.round(pixel * shrink * 10) / 10)
      : null;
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

  /** Add a grip for the pointer and the arrow keys. `at` says where it is, or null to hide it. */
  handle({ label, kind, at, move, remove }) {
    const grip = svg(
      "g",
      {
        class: `grip ${kind}`,
        tabindex: 0,
        role: "button",
        "aria-label": `${label}. ${KEYS_HINT}`,
      },
      svg("circle", { class: "reach", r: 16 }),
      svg("circle", { class: "knob", r: kind === "point" ? 5.5 : 8 }),
    );
    const show = () => {
      const pixels = at() && this.place(at());
      grip.style.display = this.holds(pixels) ? "" : "none";
      if (pixels) grip.setAttribute("transform", `translate(${pixels})`);
    };
    const moveTo = (pixels) => {
      move(this.pointAt(pixels));
      show();
    };
    const drag = (event) => {
      event.preventDefault();
      grip.setPointerCapture(event.pointerId);
      grip.focus({ preventScroll: true, focusVisible: false });
    };
    grip.onpointerdown = drag;
    grip.onpointermove = (event) =>
      grip.hasPointerCapture(event.pointerId) && moveTo(this.pixelsOf(event));
    // Browsers ignore touch-action inside an SVG, and would scroll the page instead.
    grip.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    grip.ondblclick = () => remove?.();
    grip.onkeydown = (event) => {
      const stride = event.shiftKey ? 30 : 6;
      if (event.key in KEYS)
        moveTo(this.place(at()).map((pixel, index) => pixel + stride * KEYS[event.key][index]));
      else if (remove && ["Delete", "Backspace"].includes(event.key)) remove();
      else return;
      event.preventDefault();
    };
    this.grips.append(grip);
    this.#handles.push({ show });
    return { grip, drag, moveTo };
  }

  /** Call `listener` with the pixels of a pointer event on the bare figure. */
  onGround(type, listener) {
    this.plot.addEventListener(type, (event) => {
      if (this.axes && !event.button && this.holds(this.pixelsOf(event)))
        listener(this.pixelsOf(event), event);
    });
  }
}

/** SVG path data through these pixels, with a gap at each null. */
export const through = (pixels) =>
  pixels.map((at, i) => (at ? `${pixels[i - 1] ? "L" : "M"}${at}` : "")).join("");
export const dots = (pixels) => pixels.map((at) => (at ? `M${at}h0` : "")).join("");
export const dot = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
