// The questions: the learner predicts, and the engine then runs the answer.

import { fromTemplate, html, put } from "../dom.js";
import { Stage } from "../stage.js";
import { playOnce } from "../views/player.js";
import { raceView } from "../views/race.js";
import { QUIZ } from "./quiz.js";
import { exhibit, lesson } from "./setups.js";

export function questions(parts, signal) {
  const marks = [];

  function tally(isRight) {
    marks.push(isRight);
    const score = `${marks.filter(Boolean).length} of ${marks.length} right`;
    parts.tally.textContent = marks.length < QUIZ.length ? `${score} so far.` : `${score}.`;
  }

  put(
    parts.questions,
    QUIZ.map((question, index) => card(question, index, tally, signal)),
  );
}

function card(question, index, tally, signal) {
  const { prompt, options, right, why } = question;
  const buttons = options.map((text, option) =>
    html("button", { onclick: () => answer(option) }, text),
  );
  const [explanation, ran] = [html("p", { role: "status" }), html("div", { class: "ran" })];
  const choices = html("div", { class: "row", role: "group", "aria-label": "Answers" }, buttons);
  const heading = html("h2", {}, `${index + 1}. ${prompt}`);
  const asked = html("div", { class: "asked" }, heading, choices, explanation, ran);
  const element = html("li", { class: "card question" }, asked);

  function answer(option) {
    if (buttons[option].ariaDisabled) return;
    const isRight = option === right;
    for (const button of buttons) button.ariaDisabled = true; // and yet it keeps the focus
    buttons[option].className = "wrong";
    buttons[right].className = "right";
    const mark = html(
      "b",
      { class: buttons[option].className },
      isRight ? "Right. " : "Not quite. ",
    );
    put(explanation, mark, why);
    tally(isRight);
    (question.scene ? runScene : runLesson)(question, element, ran, signal);
  }

  return element;
}

function runScene({ scene, view, says }, element, ran, signal) {
  element.append(fromTemplate(`shown-${view}`));
  const experiment = exhibit(element, scene, signal);
  if (says) experiment.on("paths", () => put(ran, says(experiment.result.runs[0])));
  else raceView(ran, experiment);
  if (view === "landscape") playOnce(experiment);
}

function runLesson({ route, body, says, picture }, element, ran, signal) {
  const ask = lesson(route, signal, ran, (answer) => {
    put(ran, says(answer));
    if (!picture) return;
    const chart = html("div", { class: "chart" });
    element.append(html("figure", { class: "card" }, chart));
    new Stage(chart, signal).draw(answer[picture]);
  });
  ask(body);
}
