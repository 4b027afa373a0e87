// What is on the canvas. A drawing is never changed: each edit here returns a new one.
//
// Its `points`, `centers` and one of `queries` are lists of [x, y]. An item is a {list, at} among
// them. `labels` has each point's position in `classes`.

import { centerOf, frameAround, roundStep, snapped } from "./plane/scale.js";

/** A new drawing of some points, with the name of each one's class. */
export function drawingOf(points, names, axes) {
  const classes = points.length ? [...new Set(names)].sort() : ["A", "B"];
  const frame = frameAround(points);
  const query = centerOf(frame).map((middle, axis) =>
    snapped(middle, roundStep((frame[1][axis] - frame[0][axis]) / 30)),
  );
  const labels = names.map((name) => classes.indexOf(name));
  return { points, labels, classes, axes, frame, queries: [query], centers: [] };
}

export const placeOf = (drawing, item) => item && drawing[item.list][item.at];

export const classNames = (drawing) => drawing.labels.map((code) => drawing.classes[code]);

export const moved = (drawing, { list, at }, place) => ({
  ...drawing,
  [list]: drawing[list].with(at, place),
});

export const added = (drawing, list, place, label) => ({
  ...drawing,
  [list]: [...drawing[list], place],
  labels: list === "points" ? [...drawing.labels, label] : drawing.labels,
});

export const removed = (drawing, { list, at }) => ({
  ...drawing,
  [list]: drawing[list].toSpliced(at, 1),
  labels: list === "points" ? drawing.labels.toSpliced(at, 1) : drawing.labels,
});

export const relabeled = (drawing, at, label) => ({
  ...drawing,
  labels: drawing.labels.with(at, label),
});

export const renamed = (drawing, code, name) => ({
  ...drawing,
  classes: drawing.classes.with(code, name),
});

export function withNewClass(drawing) {
  const name = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].find((free) => !drawing.classes.includes(free));
  return { ...drawing, classes: [...drawing.classes, name] };
}

export const reframed = (drawing) => ({
  ...drawing,
  frame: frameAround([...drawing.points, ...drawing.centers, ...drawing.queries]),
});
