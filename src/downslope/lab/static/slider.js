// A slider, with a box for exact values. A logarithmic one stretches to hold any value.

import { control, numberInput, showIn } from "./controls.js";
import { clamp, html, number, put, rounded } from "./dom.js";

const LINEAR = [Number, Number];
const LOGARITHMIC = [Math.log10, (place) => rounded(10 ** place)];

export function slider(label, { min, max, step = 0.01, log = false, whole = false }, change) {
  const [toTrack, fromTrack] = log ? LOGARITHMIC : LINEAR;
  const ends = { min: toTrack(min), max: toTrack(max) };
  const track = html("input", { type: "range", ...ends, step, "aria-label": label });
  const box = numberInput({ "aria-label": `${label}, exactly` }, type);
  const mark = html("span", { class: "limit", hidden: true });
  const rail = html("div", { class: "track" }, track, mark);
  const element = html("div", { class: "slider" }, html("span", {}, label), box, rail);
  const read = () => (whole ? Math.round(fromTrack(+track.value)) : fromTrack(+track.value));
  let limit = null;

  function slide() {
    box.value = track.ariaValueText = read();
    change(read());
  }

  function type(value) {
    place(value);
    change(value);
  }

  function show(value) {
    showIn(box, value);
    place(value);
  }

  function place(value) {
    stretchTo(value);
    // Many places round to one value. Leave the thumb free to creep among them.
    if (read() !== value) track.value = toTrack(value);
    track.ariaValueText = value;
    markLimit(limit);
  }

  function stretchTo(value) {
    if (!log || whole || !(value > 0)) return;
    if (toTrack(value) < track.min) track.min = Math.floor(toTrack(value));
    if (toTrack(value) > track.max) track.max = Math.ceil(toTrack(value));
  }

  function markLimit(value) {
    limit = value;
    mark.hidden = !value;
    if (!value) return;
    [value * 2, value / 100].forEach(stretchTo);
    const share = clamp((toTrack(value) - track.min) / (track.max - track.min), 0, 1);
    mark.style.setProperty("--share", share);
    put(mark, html("span", {}, `stable limit ${number(value, 3)}`));
  }

  track.oninput = slide;
  return control(element, show, { markLimit, unstretch: () => Object.assign(track, ends) });
}
