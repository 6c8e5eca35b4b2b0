// Taking things away: the address, a script, the history and pictures.

import { addressOf } from "../address.js";
import { html, partsOf } from "../dom.js";
import { template } from "../shared/plots.js";

function save(name, href) {
  html("a", { href, download: name }).click();
}

const saveText = (name) => (text) =>
  save(name, URL.createObjectURL(new Blob([text], { type: "text/plain" })));

async function savePicture(name, format, { data, layout }) {
  const figure = { data, layout: { ...layout, template: template() } };
  const size = { width: 900, height: 620, scale: format === "png" ? 2 : 1 };
  save(`${name}.${format}`, await Plotly.toImage(structuredClone(figure), { format, ...size }));
}

export function exportsPanel(card, experiment) {
  const { address, script, history, picture, png, svg, done } = partsOf(card);
  const tell = (text) => (done.textContent = text);
  const lane = (route, show) => experiment.lane(route, show, tell);
  const scripts = lane("script", saveText("descent.py"));
  const histories = lane("history", saveText("history.csv"));
  const pictures = lane("paths", ({ figure }) => savePicture(picture.value, format, figure));
  let format;

  // The page draws paths and points on a layer of its own, so the whole figure is asked for afresh.
  function askForPicture(wanted) {
    format = wanted;
    const question = { ...experiment.scene, aspect: 1.4, time: experiment.time };
    pictures.ask(question, picture.value === "loss" ? "paths" : picture.value);
  }

  script.onclick = () => scripts.ask(experiment.scene);
  history.onclick = () => histories.ask(experiment.scene);
  png.onclick = () => askForPicture("png");
  svg.onclick = () => askForPicture("svg");
  address.onclick = () =>
    navigator.clipboard.writeText(location.origin + "/" + addressOf(experiment.scene)).then(
      () => tell("Copied. It opens this set-up in anyone's own lab, and holds no token."),
      () => tell("Copy it from the address bar: it holds this set-up, and no token."),
    );
  experiment.on("change", () => tell(""));
  experiment.on("paths", () => {
    const { has_model, is_live } = experiment.result.problem;
    picture.querySelector("[value=model]").disabled = !has_model;
    if (!has_model && picture.value === "model") picture.value = "landscape";
    script.disabled = !is_live;
  });
}
