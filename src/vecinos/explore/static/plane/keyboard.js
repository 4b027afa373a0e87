// Editing the plane with keys.

import { byId } from "../dom.js";
import { placeOf } from "../drawing.js";
import { redo, state, undo, update } from "../store.js";
import { QUERY, add, move, relabel, remove, visibleItems } from "./actions.js";
import { currentScale } from "./figure.js";
import { centerOf, snapped, tidy } from "./scale.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const CLASS_KEYS = [..."1234567890"];

const ON_THE_PLANE = {
  n: () => selectNext(1),
  p: () => selectNext(-1),
  q: () => state.lesson === "classify" && update({ selected: QUERY }),
  a: () => add("points", newPlace()),
  c: () => state.lesson === "cluster" && add("centers", newPlace()),
  delete: removeSelected,
  backspace: removeSelected,
  escape: () => update({ selected: null, message: null }),
};

export function listenToKeys() {
  byId("plane").addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  document.addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    const action = event.ctrlKey || event.metaKey ? historyActionOf(event) : stepActionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function actionOf({ key, shiftKey }) {
  if (key in ARROWS) return () => nudge(ARROWS[key], shiftKey ? 1 : 0.1);
  const label = CLASS_KEYS.indexOf(key);
  if (label in state.drawing.classes) {
    return () => {
      update({ label });
      relabel(state.selected, label);
    };
  }
  return ON_THE_PLANE[key.toLowerCase()];
}

function historyActionOf({ key, shiftKey, target }) {
  if (target.matches("#settings [type=number]")) return null; // it undoes its own typing
  return { z: shiftKey ? redo : undo, y: redo }[key.toLowerCase()];
}

/** These are also the keys that a presenter's clicker sends. */
function stepActionOf({ key }) {
  const id = { PageDown: "forward", PageUp: "back" }[key];
  return id && state.lesson !== "classify" && (() => byId(id).click());
}

/** Move by a share of the grid's step. A run of such moves is undone as one. */
function nudge(direction, share) {
  const item = state.selected ?? visibleItems()[0];
  if (!item) return;
  const {
    steps,
    window: [low, high],
  } = currentScale();
  const place = placeOf(state.drawing, item).map((value, axis) => {
    const next = snapped(value + direction[axis] * share * steps[axis], steps[axis] * 1e-6);
    const leavesView = direction[axis] > 0 ? next > high[axis] : next < low[axis];
    return direction[axis] && !leavesView ? next : value;
  });
  move(item, place, `${item.list} ${item.at}`);
}

function selectNext(by) {
  const items = visibleItems();
  const now = items.findIndex(
    ({ list, at }) => list === state.selected?.list && at === state.selected.at,
  );
  const next = now < 0 ? Math.min(by, 0) : (now + by) % items.length;
  update({ selected: items.at(next) ?? null });
}

/** The next item takes the selection, so that several can be deleted in a row. */
function removeSelected() {
  const item = state.selected;
  remove(item);
  update({ selected: item });
}

/** Beside the selected item, or else in the middle. */
function newPlace() {
  const { steps, window } = currentScale();
  const middle = centerOf(window);
  const from = placeOf(state.drawing, state.selected);
  if (!from) return middle.map((value, axis) => snapped(value, steps[axis]));
  return [tidy(from[0] + (from[0] < middle[0] ? steps[0] : -steps[0]) / 2), from[1]];
}
