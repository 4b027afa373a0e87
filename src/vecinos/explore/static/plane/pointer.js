// Editing the plane with a mouse, a pen or a finger.

import { byId } from "../dom.js";
import { placeOf } from "../drawing.js";
import { state, update } from "../store.js";
import { QUERY, add, move, relabel, remove, visibleItems } from "./actions.js";
import { currentScale } from "./figure.js";

const STEADY_PIXELS = 3; // a click that slips no more than this moves nothing
const plane = byId("plane");
let drag = null; // where it was pressed

export function listenToPointer() {
  plane.addEventListener("pointerdown", (event) => {
    const pixel = pixelOf(event);
    if (event.button !== 0 || !event.isPrimary || !isInside(pixel, currentScale().box)) return;
    const gesture = { pixel };
    drag = press(itemAt(pixel), currentScale().toPlace(pixel), gesture) ? gesture : null;
    plane.setPointerCapture(event.pointerId);
  });
  plane.addEventListener("pointermove", (event) => {
    const pixel = pixelOf(event);
    if (!drag || !state.selected) {
      plane.style.cursor = cursorOver(itemAt(pixel));
    } else if (state.isDragging || apart(pixel, drag.pixel) > STEADY_PIXELS) {
      update({ isDragging: true });
      move(state.selected, currentScale().toPlace(pixel), drag);
    }
  });
  plane.addEventListener("lostpointercapture", () => {
    drag = null;
    update({ isDragging: false });
  });
}

/** Use the tool on an item, or on an empty place. Returns whether a drag may follow. */
function press(item, place, gesture) {
  if (state.tool === "delete" || state.tool === "relabel") {
    if (state.tool === "delete") remove(item);
    else relabel(item, state.label);
    return false;
  }
  if (state.tool === "add" && item?.list !== "points") return add("points", place, gesture);
  if (state.tool === "center" && item?.list !== "centers") {
    const onPoint = placeOf(state.drawing, item);
    return add("centers", onPoint ?? place, gesture);
  }
  if (!item && state.lesson === "classify") move(QUERY, place, gesture);
  else update({ selected: item, message: null });
  return true;
}

function itemAt(pixel) {
  const scale = currentScale();
  const reach = (item) => apart(pixel, scale.toPixel(placeOf(state.drawing, item)));
  const near = visibleItems().filter((item) => reach(item) < 0.8 * scale.rem);
  const isOnTop = (item) => item.list === near[0].list;
  return near.filter(isOnTop).sort((a, b) => reach(a) - reach(b))[0] ?? null;
}

function cursorOver(item) {
  if (!item) return state.tool === "add" || state.tool === "center" ? "crosshair" : "default";
  return state.tool === "delete" || state.tool === "relabel" ? "pointer" : "grab";
}

function pixelOf({ clientX, clientY }) {
  const { left, top } = plane.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const isInside = ([x, y], box) => x >= box.x && y <= box.y + box.height;
