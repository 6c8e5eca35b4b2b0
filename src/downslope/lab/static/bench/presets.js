// The scene that each entry of the problem menu opens with.

export const LINE_POINTS = [
  [0.1, 2.6],
  [0.3, 2.4],
  [0.5, 3.9],
  [0.7, 3.7],
  [0.9, 5.1],
  [1.1, 4.8],
  [1.3, 6.5],
  [1.5, 6.1],
  [1.7, 7.6],
  [1.9, 7.4],
];
const DECAY_POINTS = [
  [0.1, 4.5],
  [0.4, 3.3],
  [0.7, 3.0],
  [1.1, 1.9],
  [1.5, 1.6],
  [1.9, 0.9],
  [2.4, 0.8],
  [2.9, 0.3],
  [3.4, 0.45],
  [3.9, 0.15],
];
export const LINE_FRAME = [
  [0, 2],
  [0, 10],
];
export const LINE = {
  problem: { kind: "points", points: LINE_POINTS },
  runs: [{ lr: 0.05, steps: 500 }],
  start: [-1, 5.5],
  window: [
    [-2, 7],
    [-2, 7],
  ],
  frame: LINE_FRAME,
};

const SURFACE_RUNS = {
  bowl: { lr: 0.1, steps: 50 },
  narrow_valley: { lr: 0.09, steps: 60 },
  two_valleys: { lr: 0.03, steps: 150 },
  saddle: { lr: 0.05, steps: 150 },
  plateau: { optimizer: "adam", lr: 0.1, steps: 200 },
  rosenbrock: { optimizer: "momentum", lr: 0.0015, steps: 1000 },
  himmelblau: { optimizer: "momentum", lr: 0.003, steps: 200 },
  beale: { optimizer: "adam", lr: 0.1, steps: 500 },
  rastrigin: { optimizer: "adam", lr: 0.7, steps: 250 },
};

const SCENES = {
  surface: (text) => ({ problem: { kind: "formula", text }, runs: [SURFACE_RUNS[text] ?? {}] }),
  formula: () => ({
    problem: { kind: "formula", text: "sin(x)cos(y) + (x^2 + y^2)/12" },
    runs: [{ optimizer: "momentum", lr: 0.05, steps: 150 }],
    start: [1.2, 0.6],
    window: [
      [-5, 5],
      [-4.5, 4.5],
    ],
  }),
  line: () => LINE,
  curve: () => ({
    problem: { kind: "points", text: "a*exp(-b*x)", points: DECAY_POINTS },
    runs: [{ lr: 0.1, steps: 300 }],
    start: [1, 2.5],
    window: [
      [0, 7],
      [-0.2, 3.5],
    ],
    frame: [
      [0, 4],
      [-0.5, 5.5],
    ],
  }),
  pattern: (text) => ({
    problem: {
      kind: "pattern",
      text,
      hidden: text === "spiral" ? [16, 16] : [8],
      activation: "tanh",
    },
    runs: [{ optimizer: "adam", lr: 0.03, steps: 500 }],
  }),
  table: (text) => ({
    problem: { kind: "table", text, activation: "relu" },
    runs: [{ lr: 0.1, steps: 200 }],
  }),
  given: (_, catalogue) => ({
    problem: { kind: "given", seed: catalogue.given.seed },
    runs: [catalogue.given.recipe],
  }),
};

/** An entry is a kind of scene, a colon, and the name that it is about. */
export function preset(entry, catalogue) {
  const [, kind, name] = entry.match(/^(\w+):(.*)$/s);
  const scene = SCENES[kind](name, catalogue);
  return { ...scene, runs: scene.runs.map((recipe) => ({ ...catalogue.recipe, ...recipe })) };
}

/** The entry that this problem belongs under. */
export function entryOf({ kind, text }, catalogue) {
  if (kind === "formula")
    return catalogue.surfaces.some(({ name }) => name === text) ? `surface:${text}` : "formula:";
  if (kind === "points") return text ? "curve:" : "line:";
  return `${kind}:${text ?? ""}`;
}

export const menu = ({ surfaces, patterns, tables, given }) => [
  ...(given ? [["given:", given.title]] : []),
  [
    "Surfaces",
    [
      ...surfaces.map(({ name, title }) => [`surface:${name}`, title]),
      ["formula:", "Your own formula…"],
    ],
  ],
  [
    "Points that you can drag",
    [
      ["line:", "A line"],
      ["curve:", "Your own curve…"],
    ],
  ],
  ["A small network", patterns.map(({ name, title }) => [`pattern:${name}`, title])],
  ["Tables", tables.map(({ key, title }) => [`table:${key}`, title])],
];
