// The edits that both the pointer and the keyboard make.

import { added, moved, relabeled, removed } from "../drawing.js";
import { say } from "../language.js";
import { edit, state, update } from "../store.js";

/** Add a point or a centre, and select it. Returns whether there was room for it. */
export function add(list, place, gesture) {
  const { drawing, start, label } = state;
  const at = drawing[list].length;
  const most = list === "points" ? start.limits.points : start.limits.classes;
  if (at >= most) {
    update({ message: say(`full.${list}`, { most }) });
    return false;
  }
  const restart = list === "centers" ? { step: 1 } : {};
  edit(added(drawing, list, place, label), { selected: { list, at }, ...restart }, gesture);
  return true;
}

export function move(item, place, gesture) {
  edit(moved(state.drawing, item, place), { selected: item }, gesture);
}

export function relabel(item, label) {
  if (item?.list !== "points" || state.drawing.labels[item.at] === label) return;
  edit(relabeled(state.drawing, item.at, label), { selected: item });
}

export function remove(item) {
  if (item && item.list !== "queries") edit(removed(state.drawing, item), { selected: null });
}

export const QUERY = { list: "queries", at: 0 };

/** The items that the lesson shows, from the topmost. */
export function visibleItems() {
  const lists = { classify: ["queries"], select: [], cluster: ["centers"] }[state.lesson];
  return [...lists, "points"].flatMap((list) => state.drawing[list].map((_, at) => ({ list, at })));
}
