// A ring or a point on a stage that a mouse, a finger or the arrow keys can move.

import { svg } from "./dom.js";

const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [STRIDE, LONG_STRIDE] = [6, 30]; // pixels

export class Grip {
  /** `at` gives its point, or null to hide it. `move` takes a new one. `remove` is optional. */
  constructor(stage, { label, kind, at, move, remove }) {
    const name = `${label}. Move it with the arrow keys.`;
    const element = svg(
      "g",
      { class: `grip ${kind}`, tabindex: 0, role: "button", "aria-label": name },
      svg("circle", { class: "reach", r: 16 }),
      svg("circle", { class: "knob", r: kind === "point" ? 5.5 : 8 }),
    );
    Object.assign(this, { stage, element, at, move, remove });
    element.onpointerdown = (event) => this.drag(event);
    element.onpointermove = (event) => this.#follow(event);
    element.onkeydown = (event) => this.#press(event);
    element.ondblclick = () => remove?.();
    // Browsers ignore touch-action inside an SVG, and would scroll the page instead.
    element.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  }

  /** Null while it has no place, as when its problem is replaced in the middle of a drag. */
  get pixels() {
    return this.stage.axes && this.at() && this.stage.place(this.at());
  }

  show() {
    const { pixels } = this;
    this.element.style.display = this.stage.holds(pixels) ? "" : "none";
    if (pixels) this.element.setAttribute("transform", `translate(${pixels})`);
  }

  moveTo(pixels) {
    this.move(this.stage.pointAt(pixels));
    this.show();
  }

  /** Follow this event's pointer until it is let go. */
  drag(event) {
    event.preventDefault();
    this.element.setPointerCapture(event.pointerId);
    this.element.focus({ preventScroll: true, focusVisible: false });
  }

  #follow(event) {
    const isHeld = this.element.hasPointerCapture(event.pointerId);
    if (isHeld && this.pixels) this.moveTo(this.stage.pixelsOf(event));
  }

  #press(event) {
    const [way, stride] = [KEYS[event.key], event.shiftKey ? LONG_STRIDE : STRIDE];
    if (!this.pixels) return;
    if (way) this.moveTo(this.pixels.map((at, axis) => at + stride * way[axis]));
    else if (this.remove && ["Delete", "Backspace"].includes(event.key)) this.remove();
    else return;
    event.preventDefault();
  }
}
