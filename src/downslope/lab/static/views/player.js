// Play, pause, step and scrub.

import { clamp, html, number, put, svg } from "../dom.js";
import { indexAt } from "../experiment.js";

const ICONS = {
  Play: "M5 3l9 5-9 5z",
  Pause: "M4 3h3v10H4zM9 3h3v10H9z",
  "Step back": "M4 4h1.6v8H4zM12 4v8L6 8z",
  "Step forward": "M12 4h-1.6v8H12zM4 4v8l6-4z",
};

function label(button, name) {
  button.title = button.ariaLabel = name;
  return put(button, svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] })));
}

export function playerView(element, experiment) {
  let frame = null;
  const button = (name, onclick, kind = "") => label(html("button", { class: `icon ${kind}`, onclick }), name);
  const toggle = button("Play", () => (frame ? pause() : play()), "primary");
  const slider = html("input", { type: "range", min: 0, "aria-label": "Moment", oninput: () => goTo(+slider.value) });
  const readout = html("output", { "aria-live": "off" });
  const isOver = () => experiment.time >= experiment.end;
  const forward = () => goTo(isOver() ? 0 : Math.floor(experiment.time) + 1);

  function goTo(time) {
    pause();
    experiment.time = time;
  }

  function pause() {
    frame = cancelAnimationFrame(frame);
    label(toggle, "Play");
  }

  /** Most of the way is covered early, so time starts slowly and gathers speed. */
  function play() {
    pause();
    if (isOver()) experiment.time = 0;
    label(toggle, "Pause");
    let last = performance.now();
    frame = requestAnimationFrame(function advance() {
      const [now, { time, end }] = [performance.now(), experiment];
      const speed = Math.min(3, end / 4) + time * clamp(Math.log10(end) / 5, 0.1, 1);
      experiment.time = time + (speed * Math.min(now - last, 200)) / 1000;
      last = now;
      if (isOver() || experiment.signal.aborted) pause();
      else frame = requestAnimationFrame(advance);
    });
  }

  function show() {
    const { time, end, result, scene } = experiment;
    if (!result) return;
    Object.assign(slider, { max: end, value: Math.floor(time) });
    const [{ losses, times }] = result.runs;
    const loss = result.runs.length === 1 && losses ? ` · loss ${number(losses[indexAt(times, time)], 3)}` : "";
    readout.value = `${scene.clock ?? "step"} ${number(Math.floor(time), 7)}${loss}`;
  }

  put(element, toggle, button("Step back", () => goTo(Math.ceil(experiment.time) - 1)), button("Step forward", forward), slider, readout);
  element.classList.add("player");
  experiment.on("paths time", show);
  experiment.on("play", play);
  experiment.on("replace", pause);
}
