// Buttons that show a picture, and are named for those who cannot see it.

import { html, put, svg } from "./dom.js";

const ICONS = {
  Play: "M5 3l9 5-9 5z",
  Pause: "M4 3h3v10H4zM9 3h3v10H9z",
  "Step back": "M4 4h1.6v8H4zM12 4v8L6 8z",
  "Step forward": "M12 4h-1.6v8H12zM4 4v8l6-4z",
  "Zoom in": "M3 7.3h10v1.4H3zM7.3 3v4.3h1.4V3zM7.3 8.7V13h1.4V8.7z",
  "Zoom out": "M3 7.3h10v1.4H3z",
  "Fit the view to the path":
    "M2 2h4v1.4H3.4V6H2zM14 2v4h-1.4V3.4H10V2zM14 14h-4v-1.4h2.6V10H14zM2 14v-4h1.4v2.6H6V14z",
};

export function showIcon(button, name) {
  button.title = button.ariaLabel = name;
  return put(button, svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] })));
}

export const iconButton = (name, onclick, kind = "") =>
  showIcon(html("button", { class: `icon ${kind}`, onclick }), name);
