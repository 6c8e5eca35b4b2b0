// Three batch sizes in a race, and a calculator of iterations.

import { numberField } from "../controls.js";
import { html, number, put } from "../dom.js";
import { slider } from "../slider.js";
import { raceView } from "../views/race.js";
import { NOISY_LINE, exhibit, lesson } from "./setups.js";

const [ROWS, EPOCHS, FIRST_SIZE] = [100, 10, 10];
const NAMES = ["Full batch", "Mini-batch", "One row"];
const LABELS = { rows: "Rows", batch_size: "Batch size", epochs: "Epochs" };

export function batches(parts, signal) {
  race(parts, signal);
  calculator(parts, signal);
}

const racers = (size) =>
  [ROWS, size, 1].map((batch_size) => ({
    lr: 0.08,
    batch_size,
    steps: EPOCHS * Math.ceil(ROWS / batch_size),
  }));

function race(parts, signal) {
  const scene = {
    problem: NOISY_LINE,
    runs: racers(FIRST_SIZE),
    clock: "epoch",
    start: [0.5, 3.2],
    window: [
      [0.2, 3.8],
      [1.2, 4.4],
    ],
  };
  const experiment = exhibit(parts.experiment, scene, signal);
  const size = slider("Rows in a mini-batch", { min: 2, max: 50, step: 1 }, (rows) => {
    if (rows >= 1) experiment.change({ runs: racers(Math.round(rows)) });
  });
  size.value = FIRST_SIZE;
  put(parts.size, size.element);
  raceView(parts.race, experiment, {
    name: (index) => `${NAMES[index]}: ${experiment.scene.runs[index].steps} steps`,
  });
}

export function iterations({ per_epoch, steps, short_batch }) {
  const count = (value) => html("b", {}, value.toLocaleString("en"));
  const rest = short_batch ? ` An epoch's last batch has only ${number(short_batch, 12)}.` : "";
  return ["Iterations: ", count(per_epoch), " to an epoch, ", count(steps), ` in all.${rest}`];
}

function calculator(parts, signal) {
  const counts = { rows: 60000, batch_size: 32, epochs: 10 };
  const ask = lesson("batches", signal, parts.count, (answer) =>
    put(parts.count, iterations(answer)),
  );
  for (const [name, label] of Object.entries(LABELS)) {
    const field = numberField(label, (value) => ask(Object.assign(counts, { [name]: value })), {
      min: 1,
      step: 1,
    });
    field.value = counts[name];
    parts.counts.append(field.element);
  }
  ask(counts);
}
