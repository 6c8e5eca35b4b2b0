// Points on a stage that can be dragged, added and removed.

const FEWEST = 2;

export function editPoints(stage, { points, change }) {
  const handles = [];

  /** A grip belongs to a place in the list, and hides while the list is shorter than that. */
  function refresh() {
    for (let index = handles.length; index < points().length; index++) {
      handles.push(
        stage.handle({
          label: `Point ${index + 1}`,
          kind: "point",
          at: () => points()[index],
          move: (point) => update(points().with(index, point)),
          remove: () => remove(index),
        }),
      );
    }
    stage.repaint();
  }

  function update(changed) {
    change(changed);
    refresh();
  }

  function remove(index) {
    if (points().length <= FEWEST) return;
    update(points().toSpliced(index, 1));
    handles[Math.min(index, points().length - 1)].element.focus({ preventScroll: true });
  }

  function add(pixels) {
    if (!points().length) return;
    update([...points(), stage.pointAt(pixels)]);
    handles[points().length - 1].element.focus({ preventScroll: true });
  }

  stage.onGround("click", add);
  refresh();
  return {
    refresh,
    addInMiddle: () => stage.axes && add(stage.axes.map((axis) => axis._length / 2)),
  };
}
