// Form controls. Each gives its `element`, and a `value` that can be set without calling back.

import { html, put } from "./dom.js";

const TYPING_MS = 300; // a pause this long ends a word

let made = 0;

export const control = (element, set, extra = {}) =>
  Object.defineProperty({ element, ...extra }, "value", { set });
const field = (label, input, kind = "") =>
  html("label", { class: `field ${kind}` }, html("span", {}, label), input);

/** Never rewrite what somebody is in the middle of typing. */
export function showIn(input, value) {
  const isTheirs =
    input === document.activeElement &&
    (input.type !== "number" || +input.value === value || !input.validity.valid);
  if (!isTheirs) input.value = value ?? "";
}

export function choice(label, options, change) {
  const name = `choice-${made++}`;
  const inputs = Object.keys(options).map((value) =>
    html("input", { type: "radio", name, value, onchange: () => change(value) }),
  );
  const element = html(
    "fieldset",
    { class: "switch", "aria-label": label },
    inputs.map((input) => html("label", {}, input, options[input.value])),
  );
  return control(element, (value) =>
    inputs.forEach((input) => (input.checked = input.value === String(value))),
  );
}

/** `options` is a list of [value, text]; a list in the place of the text makes a group. */
export function select(label, options, change, kind) {
  const option = ([value, text]) =>
    Array.isArray(text)
      ? html("optgroup", { label: value }, text.map(option))
      : html("option", { value }, text);
  const input = html(
    "select",
    { "aria-label": label, onchange: () => change(input.value) },
    options.map(option),
  );
  let offered = "";

  /** A menu that is rebuilt closes, so the same options are left as they are. */
  function offer(others) {
    if (offered !== JSON.stringify(others)) put(input, others.map(option));
    offered = JSON.stringify(others);
  }

  return control(field(label, input, kind), (value) => (input.value = value), { offer });
}

export function numberInput(attributes, change) {
  const oninput = () => {
    if (input.value !== "") change(+input.value);
    else if ("placeholder" in attributes && input.validity.valid) change(null);
  };
  const input = html("input", { type: "number", step: "any", ...attributes, oninput });
  return input;
}

/** With a placeholder it may be left empty, which gives null. */
export function numberField(label, change, attributes = {}) {
  const input = numberInput(attributes, change);
  return control(field(label, input), (value) => showIn(input, value), { input });
}

export function textField(label, change, attributes, kind) {
  let timer;
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && change(input.value), TYPING_MS);
  }
  const input = html("input", {
    type: "text",
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
    ...attributes,
    oninput,
  });
  return control(field(label, input, kind), (value) => showIn(input, value));
}

/** Keep a control showing what `read` gives, as the experiment changes. Gives its element. */
export function bound(experiment, control, read) {
  control.value = read();
  experiment.on("change", () => (control.value = read()));
  return control.element;
}
