// Progress for work that takes more than a moment, and the button that cancels it.

import { traffic } from "../api.js";
import { partsOf } from "../dom.js";

export function activityView(element) {
  const { task, bar, cancel } = partsOf(element);
  cancel.onclick = () => [...traffic.lanes].forEach((lane) => lane.cancel());
  traffic.addEventListener("change", () => {
    const progress = [...traffic.lanes].find((lane) => lane.progress)?.progress;
    element.hidden = !progress;
    if (!progress) return;
    task.textContent = progress.task;
    if (progress.share == null) bar.removeAttribute("value");
    else bar.value = progress.share;
  });
}
