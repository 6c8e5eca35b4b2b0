// The ring on a map that sets where the runs start.

export function addStartGrip(stage, experiment, canMove) {
  function at() {
    if (!canMove()) return null;
    const { problem, runs } = experiment.result;
    const start = experiment.scene.start ?? problem.start;
    return start.length === 2 ? start : [start[0], runs[0].points[0][1]]; // on a curve, at its loss
  }

  const move = (point) => experiment.moveStart(point.slice(0, experiment.result.problem.size));
  const ring = stage.handle({ label: "The starting point", kind: "start", at, move });

  // A mouse can pick the ring up anywhere. A finger on the map must be free to scroll the page.
  stage.onGround("pointerdown", (pixels, event) => {
    if (!canMove() || event.pointerType !== "mouse") return;
    ring.moveTo(pixels);
    ring.drag(event);
  });
  stage.onGround("click", (pixels, event) => {
    if (canMove() && event.pointerType !== "mouse") ring.moveTo(pixels);
  });
  experiment.on("paths", () => stage.element.classList.toggle("movable", canMove()));
}
