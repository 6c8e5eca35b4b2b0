// Opens the page that the address names, and closes the one before it.

import { readAddress } from "./address.js";
import { ask } from "./api.js";
import { openWorkbench } from "./bench/workbench.js";
import { html, put } from "./dom.js";
import { switchTheme } from "./shared/plots.js";
import { openTour } from "./tour/tour.js";
import { activityView } from "./views/activity.js";

const main = document.querySelector("main");
let leaving = new AbortController();

function open(catalogue, isFirst) {
  leaving.abort();
  leaving = new AbortController();
  const { page, rest } = readAddress();
  for (const link of document.querySelectorAll(".pages a"))
    link.ariaCurrent = link.hash.startsWith(`#${page}`) ? "page" : null;
  const root = html("div", { class: page });
  put(main, root);
  (page === "tour" ? openTour : openWorkbench)(root, rest, catalogue, leaving.signal);
  if (isFirst) return;
  scrollTo(0, 0);
  main.focus({ preventScroll: true }); // the link that was followed has gone
}

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
document.querySelector("#theme").onclick = () => localStorage.setItem("theme", switchTheme());
activityView(document.querySelector("#activity"));

const { answer: catalogue, refusal } = await ask("catalogue");
if (refusal) put(main, html("p", { class: "card" }, refusal));
else {
  addEventListener("hashchange", () => open(catalogue));
  open(catalogue, true);
}
