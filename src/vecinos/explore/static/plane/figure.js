// The picture of the plane. It is styled by attributes alone, so that it can be saved as it is.

import { byId, redraw, svg, whenChanged } from "../dom.js";
import { placeOf } from "../drawing.js";
import { coordinate, currentLanguage, say } from "../language.js";
import { state } from "../store.js";
import { FAINT, INK, MUTED, hatching, hatchings, mark } from "./marks.js";
import { Scale } from "./scale.js";

const MOST_NUMBERED = 40;
const drawnFrom = new WeakMap();

/** The scale that fits the plane. It is the same object until that changes. */
export function currentScale() {
  const { clientWidth, clientHeight } = byId("plane");
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  return scaleFor(state.drawing.frame, clientWidth, clientHeight, rem);
}

const scaleFor = whenChanged((frame, width, height, rem) => {
  const withMargin = (left) => {
    const box = { x: left, y: 2, width: width - left - 2, height: height - 2.7 * rem - 2 };
    return new Scale(frame, box, rem);
  };
  return withMargin(1.7 * rem + Math.max(2 * rem, widestTick(withMargin(0), 1)));
});

/** About how many pixels the longest number along an axis takes. */
function widestTick(scale, axis) {
  const lengths = scale.ticks(axis).map((value) => coordinate(value).length);
  return 0.55 * scale.rem * Math.max(0, ...lengths);
}

export function markRadius(scale) {
  const crowding = Math.min(1, (60 / state.drawing.points.length) ** 0.22);
  return 0.42 * scale.rem * crowding * (state.isProjected ? 1.1 : 1);
}

/**
 * Draw the points with a lesson's picture. That has the server's `answer` with regions, the
 * `codeOf` a region's label, the `look` of each point, and shapes to go `under` and `over` them.
 */
export function drawFigure(scale, picture) {
  const { drawing, isProjected } = state;
  const radius = markRadius(scale);
  const selected = placeOf(drawing, state.selected);
  drawBackground(scale, drawing.axes, isProjected, currentLanguage());
  drawRegions(scale, picture.answer, picture.codeOf, isProjected);
  redraw(byId("under"), picture.under);
  drawPoints(drawing.points.map((place, at) => [picture.look(at), scale.toPixel(place), radius]));
  redraw(
    byId("over"),
    drawing.points.length <= MOST_NUMBERED && rowNumbers(scale, radius),
    picture.over,
    selected && selectionBox(scale.toPixel(selected), Math.max(2 * radius, scale.rem * 0.6)),
  );
}

export const line = (scale, places, attributes) =>
  svg("polyline", {
    points: places.map((place) => scale.toPixel(place)).join(" "),
    fill: "none",
    stroke: INK,
    "stroke-width": scale.rem / 11,
    "stroke-linejoin": "round",
    ...attributes,
  });

export const ring = ([cx, cy], r, attributes) =>
  svg("circle", { cx, cy, r, fill: "none", stroke: INK, "stroke-width": 1.5, ...attributes });

/** A disc with a sign in it, for the things that are not points. */
export const token = ([x, y], sign, rem, attributes) =>
  svg(
    "g",
    attributes,
    ring([x, y], 0.75 * rem, { fill: "white", "stroke-width": rem / 7 }),
    text([x, y], sign, { fill: INK, "font-weight": "bold", "font-size": rem }),
  );

export const text = ([x, y], content, attributes) =>
  svg("text", { x, y, dy: "0.35em", "text-anchor": "middle", fill: MUTED, ...attributes }, content);

const drawBackground = whenChanged((scale, names, isProjected) => {
  const clip = svg("clipPath", { id: "box" }, svg("rect", scale.box));
  byId("figure").setAttribute("font-size", 0.88 * scale.rem);
  redraw(
    byId("background"),
    svg("defs", {}, hatchings(isProjected ? 2 : 1), clip),
    axes(scale, names),
  );
});

function axes(scale, [nameX, nameY]) {
  const { box, rem } = scale;
  const [right, bottom] = [box.x + box.width, box.y + box.height];
  const gridLine = (d) => svg("path", { d, stroke: FAINT });
  const widest = widestTick(scale, 0);
  const everyNth = Math.ceil(((widest + rem) * scale.units[0]) / scale.steps[0]);
  const across = scale.ticks(0).map((value, at) => {
    const [x] = scale.toPixel([value, 0]);
    const hasRoom = at % everyNth === 0 && x + widest / 2 < right;
    return [
      gridLine(`M${x},${box.y}V${bottom}`),
      hasRoom && text([x, bottom + 0.8 * rem], coordinate(value)),
    ];
  });
  const up = scale.ticks(1).map((value) => {
    const [, y] = scale.toPixel([0, value]);
    const label = text([box.x - 0.4 * rem, y], coordinate(value), { "text-anchor": "end" });
    return [gridLine(`M${box.x},${y}H${right}`), y > rem / 2 && label];
  });
  const titleX = scale.isEqual ? nameX : `${nameX} (${say("unequal_scales")})`;
  return [
    across,
    up,
    svg("rect", { ...box, fill: "none", stroke: MUTED, "stroke-width": 0.6 }),
    text([box.x + box.width / 2, bottom + 2 * rem], titleX, { fill: INK }),
    text([-box.y - box.height / 2, 0.55 * rem], nameY, { fill: INK, transform: "rotate(-90)" }),
  ];
}

const drawRegions = whenChanged((scale, answer, codeOf, isProjected) => {
  const paths = answer?.regions.map(({ label, rings }) =>
    svg("path", {
      d: outline(
        rings,
        answer.question.window.map((corner) => scale.toPixel(corner)),
      ),
      fill: hatching(codeOf(label)),
      "fill-rule": "evenodd",
      stroke: isProjected ? INK : "#98a2b3",
      "stroke-linejoin": "round",
    }),
  );
  redraw(byId("regions"), paths);
});

/** Rings come in shares of the window that was asked about, whose corners are given in pixels. */
function outline(rings, [[left, bottom], [right, top]]) {
  const pixel = ([x, y]) =>
    `${(left + x * (right - left)).toFixed(1)},${(bottom + y * (top - bottom)).toFixed(1)}`;
  return rings.map((corners) => `M${corners.map(pixel).join(" ")}Z`).join("");
}

/** A drag moves one point of hundreds, so only those that differ are made again. */
function drawPoints(points) {
  const group = byId("points");
  const olds = [...group.children];
  points.forEach((point, at) => {
    const key = JSON.stringify(point);
    if (drawnFrom.get(olds[at]) === key) return;
    const [{ code, isHollow, size = 1 }, pixel, radius] = point;
    const element = mark(code, pixel, size * radius, { isHollow });
    drawnFrom.set(element, key);
    if (olds[at]) olds[at].replaceWith(element);
    else group.append(element);
  });
  for (const old of olds.slice(points.length)) old.remove();
}

function rowNumbers(scale, radius) {
  return state.drawing.points.map((place, at) => {
    const [x, y] = scale.toPixel(place);
    return text([x + 1.8 * radius, y - 2.1 * radius], `${at}`, {
      "text-anchor": "start",
      fill: INK,
      stroke: "white",
      "stroke-width": 3,
      "stroke-linejoin": "round",
      "paint-order": "stroke",
    });
  });
}

const selectionBox = ([x, y], reach) =>
  svg("rect", {
    id: "selection",
    x: x - 1.3 * reach,
    y: y - 1.3 * reach,
    width: 2.6 * reach,
    height: 2.6 * reach,
    rx: 4,
    fill: "none",
    stroke: INK,
    "stroke-dasharray": "4 2",
    "stroke-width": 1.5,
  });
