// Play, pause, step and scrub.

import { clamp, html, number, put } from "../dom.js";
import { indexAt } from "../experiment.js";
import { iconButton, showIcon } from "../icons.js";

/** Play a scene as soon as it has been drawn, unless the reader prefers things to keep still. */
export function playOnce(experiment) {
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  experiment.once("paths", () => experiment.emit("play"));
}

export function playerView(element, experiment) {
  let frame = null;
  const toggle = iconButton("Play", () => (frame ? pause() : play()), "primary");
  const slider = html("input", {
    type: "range",
    min: 0,
    "aria-label": "Moment",
    oninput: () => goTo(+slider.value),
  });
  const readout = html("output", { "aria-live": "off" });
  const isOver = () => experiment.time >= experiment.end;
  const back = iconButton("Step back", () => stepTo(Math.ceil(experiment.time) - 1));
  const forward = iconButton("Step forward", () =>
    stepTo(isOver() ? 0 : Math.floor(experiment.time) + 1),
  );

  function stepTo(time) {
    goTo(time);
    experiment.emit("stepped");
  }

  function goTo(time) {
    pause();
    experiment.time = time;
  }

  function pause() {
    frame = cancelAnimationFrame(frame);
    showIcon(toggle, "Play");
  }

  /** Most of the way is covered early, so time starts slowly and gathers speed. */
  function play() {
    pause();
    if (isOver()) experiment.time = 0;
    showIcon(toggle, "Pause");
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
    const loss =
      result.runs.length === 1 && losses
        ? ` · loss ${number(losses[indexAt(times, time)], 3)}`
        : "";
    readout.value = `${scene.clock ?? "step"} ${number(Math.floor(time), 7)}${loss}`;
  }

  put(element, toggle, back, forward, slider, readout);
  element.classList.add("player");
  experiment.on("paths time", show);
  experiment.on("play", play);
  experiment.on("replace", pause);
}
