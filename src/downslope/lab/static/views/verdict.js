// The diagnosis, with the button that applies its fix; or, in its place, why nothing could be run.

import { html, put } from "../dom.js";

export const badge = ({ verdict, title }) =>
  html("span", { class: "badge", "data-verdict": verdict }, title);

/** Keep `experiment.diagnoses` up to date, and fire "diagnoses". A stale one is dropped. */
export function followDiagnoses(experiment) {
  const arrive = (diagnoses) => {
    experiment.diagnoses = diagnoses;
    experiment.emit("diagnoses");
  };
  const failed = (explanation) =>
    arrive([{ verdict: "unknown", title: "No diagnosis", explanation, advice: [] }]);
  const lane = experiment.lane("diagnoses", arrive, failed);
  experiment.on("change", () => {
    experiment.diagnoses = null;
    lane.drop();
  });
  experiment.on("settled", () => lane.ask(experiment.scene));
}

export function verdictView(element, experiment) {
  const sign = html("div", { class: "sign" }, badge({ verdict: "unknown", title: "Running" }));
  const words = html("div", { class: "words", tabindex: 0, role: "status" });
  const fix = html("button", { class: "primary fix", hidden: true, onclick: applyFix });

  function applyFix() {
    const { recipe, start } = experiment.diagnoses[0].fix;
    words.focus(); // the button is about to go
    experiment.change({ runs: experiment.scene.runs.with(0, recipe), ...(start && { start }) });
  }

  function show(diagnosis, ...text) {
    element.dataset.verdict = diagnosis.verdict;
    element.classList.remove("stale");
    put(sign, badge(diagnosis));
    put(words, text);
    Object.assign(fix, { hidden: !diagnosis.fix, disabled: false });
    put(fix, "Apply the fix", html("small", {}, diagnosis.fix?.label));
  }

  put(element, sign, words, fix);
  element.classList.add("verdict");
  experiment.on("change", () => {
    fix.disabled = true;
    element.classList.add("stale");
  });
  experiment.on("diagnoses", () => {
    const [diagnosis] = experiment.diagnoses;
    show(
      diagnosis,
      html("p", {}, diagnosis.explanation),
      diagnosis.advice.map((line) => html("p", { class: "muted" }, line)),
    );
  });
  experiment.on("refusal", () => {
    // A typo is pointed at from the next line, so the letters must line up.
    const tag = experiment.refusal.includes("\n") ? "pre" : "p";
    show({ verdict: "refused", title: "Not run" }, html(tag, {}, experiment.refusal));
  });
}
