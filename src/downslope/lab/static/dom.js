// Small helpers for building the page. Text always goes in as text, never as markup.

const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 12 });
const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, ...children);
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

/** Replace an element's children. Lists are flattened, and false or null is left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child !== false && child != null));
  return element;
}

export const fromTemplate = (id) => document.getElementById(id).content.cloneNode(true);

/** The elements under `root` that have a data-part, by that name. */
export const partsOf = (root) =>
  Object.fromEntries(
    [...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]),
  );

export const colour = (index) => `var(--series-${index})`;
export const swatch = (index) =>
  html("span", { class: "swatch", style: `--colour: ${colour(index)}` });
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const rounded = (value, digits = 3) => Number(value.toPrecision(digits));

/** A number for people. Python sends null for one that is not finite. */
export function number(value, digits = 4) {
  if (value == null) return "out of range";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e7))
    return rounded(value, digits).toExponential().replace("+", "");
  return GROUPED.format(size >= 1000 ? Math.round(value) : rounded(value, digits));
}

/** Call `work` soon, and then at most once in this many milliseconds. */
export function throttled(work, milliseconds) {
  let [timer, last] = [null, -Infinity];
  return () => {
    timer ??= setTimeout(
      () => {
        work();
        [timer, last] = [null, performance.now()];
      },
      last + milliseconds - performance.now(),
    );
  };
}
