// What the questions ask. Each has a scene to run, or a lesson's route and what to send it.

import { LINE_FRAME } from "../bench/presets.js";
import { html, number } from "../dom.js";
import { iterations } from "./batches.js";
import { slopes } from "./choosing.js";
import { NOISY_LINE, TWO_VALLEYS, WITH_OUTLIER, formula } from "./setups.js";

export const QUIZ = [
  {
    prompt: "A weight is 3, its gradient is −2 and the rate is 0.5. What is it after one step?",
    options: ["1", "2", "4", "5"],
    right: 2,
    why: `3 − 0.5 × (−2) = 4. A negative gradient means that the loss falls as the weight
      grows, so the step makes it grow.`,
    scene: {
      problem: formula("(w - 5)^2 / 2"),
      runs: [{ lr: 0.5, steps: 1 }],
      start: [3],
      window: [[2, 8]],
    },
    view: "landscape",
    says: ({ points }) => `The new weight is ${number(points[1][0])}.`,
  },
  {
    prompt: "On the curve w², the gradient is 2w. What does descent do at a rate of 1.1?",
    options: ["Slides to the bottom", "Zigzags to the bottom", "Zigzags up and away"],
    right: 2,
    why: `Each step turns w into w − 2.2w = −1.2w: across the bottom, and a fifth further out.
      Any rate above 1 blows up on this curve.`,
    scene: {
      problem: formula("w^2"),
      runs: [{ lr: 1.1, steps: 30 }],
      start: [-1],
      window: [[-5, 5]],
    },
    view: "landscape",
  },
  {
    prompt: "The loss falls smoothly, but after 200 steps it is still high. What do you try first?",
    options: ["A larger rate", "A smaller rate", "Another loss"],
    right: 0,
    why: `Smooth and slow is the mark of steps that are too short. Raise the rate until the loss
      starts to jump about, and then back off.`,
    scene: { problem: NOISY_LINE, runs: [0.001, 0.1, 0.0001].map((lr) => ({ lr, steps: 200 })) },
    view: "loss",
  },
  {
    prompt: "One of ten points was typed in wrongly. Under which loss does the line move most?",
    options: ["MAE", "MSE", "Huber"],
    right: 1,
    why: `Squaring makes one large mistake outweigh all the small ones. The nine sound points
      have a slope of nearly 3.`,
    route: "outlier",
    body: { points: WITH_OUTLIER, frame: LINE_FRAME },
    says: ({ lines }) => html("div", { class: "key" }, slopes(lines)),
    picture: "figure",
  },
  {
    prompt: `Giving the right class a probability of 0.5 costs a cross-entropy of 0.69.
      What does 0.01 cost?`,
    options: ["0.01", "0.99", "About 1.4", "About 4.6"],
    right: 3,
    why: `−ln(0.01) is 4.6. Every halving of the probability adds another 0.69, so there is no
      ceiling on the cost of a confident mistake.`,
    route: "confidence",
    body: { probability: 0.01 },
    says: ({ loss }) => `The loss is ${number(loss, 3)}.`,
    picture: "curve",
  },
  {
    prompt: "You train on 1,000 rows in batches of 50 for 4 epochs. How many iterations is that?",
    options: ["4", "80", "200", "4,000"],
    right: 1,
    why: "1,000 ÷ 50 = 20 batches make one epoch, and each batch is one iteration.",
    route: "batches",
    body: { rows: 1000, batch_size: 50, epochs: 4 },
    says: iterations,
  },
  {
    prompt: `Descent starts above a shallow valley. A deeper one lies beyond a ridge.
      With a small rate and plenty of steps, where does it end?`,
    options: ["In the shallow valley", "In the deep valley", "On the ridge"],
    right: 0,
    why: `It only ever goes downhill, and the way to the deep valley starts uphill. Another start,
      momentum or the noise of small batches can get it there.`,
    scene: TWO_VALLEYS,
    view: "landscape",
    says: ({ loss }) => `It ends at a loss of ${number(loss, 3)}. The deep valley's is 0.`,
  },
  {
    prompt: `Plain descent and Adam start on an almost level plateau, at the same rate.
      Which of them gets off it?`,
    options: ["Plain descent", "Adam", "Both, together"],
    right: 1,
    why: `Plain descent's step is as tiny as the gradient. Adam divides by the gradient's usual
      size, so its step is about as long as the rate, however level the ground.`,
    scene: {
      problem: formula("plateau"),
      runs: ["sgd", "adam"].map((optimizer) => ({ optimizer, lr: 0.1, steps: 150 })),
    },
    view: "landscape",
  },
  {
    prompt: "You train on one row at a time, at a constant rate. What happens near the bottom?",
    options: ["It comes to rest", "It blows up", "It keeps jittering"],
    right: 2,
    why: `Each row pulls towards a line of its own, even at the best one. To settle, lower the
      rate as you go, or use larger batches.`,
    scene: {
      problem: NOISY_LINE,
      runs: [{ lr: 0.1, batch_size: 1, steps: 150 }],
      start: [2.3, 1.4],
      window: [
        [2.2, 3.6],
        [1.3, 2.6],
      ],
    },
    view: "landscape",
    says: ({ points }) => {
      const slopes = points.slice(-4).map(([w]) => w.toFixed(2));
      return `Its last four slopes are ${slopes.join(", ")}.`;
    },
  },
  {
    prompt: `A line through noisy points has levelled off at a loss of 0.085.
      What is its loss after ten times as many steps?`,
    options: ["Still 0.085", "About 0.0085", "Zero"],
    right: 0,
    why: `It is at the bottom already. What remains is noise that no line can predict, and a
      model that did reach zero would only have memorised it.`,
    scene: { problem: NOISY_LINE, runs: [{ lr: 0.1, steps: 2000 }] },
    view: "loss",
  },
];
