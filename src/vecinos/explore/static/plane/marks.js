// How each class looks. A shape and a hatching go with each colour, so that none is needed.

import { html, svg } from "../dom.js";

export const INK = "#1f2937";
export const MUTED = "#566173";
export const FAINT = "#dfe3e9";

/** The corners of a regular polygon, or of a star if it has two radii, as a path. */
function polygon(corners, radii, turn = 0) {
  const points = Array.from({ length: corners }, (_, at) => {
    const angle = 2 * Math.PI * (at / corners + turn);
    const radius = radii[at % radii.length];
    return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((z) => z.toFixed(2));
  });
  return `M${points.join("L")}Z`;
}

const CIRCLE = "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0Z";
const PLUS = "M-.45,-1.25h.9v.8h.8v.9h-.8v.8h-.9v-.8h-.8v-.9h.8Z";
const CROSS =
  "M0,-.4l.75,-.75l.4,.4L.4,0l.75,.75l-.4,.4L0,.4l-.75,.75l-.4,-.4L-.4,0l-.75,-.75l.4,-.4Z";
const HOURGLASS = "M-1.1,-1.1H1.1L.3,0L1.1,1.1H-1.1L-.3,0Z";

const LOOKS = [
  { color: "#2563c9", shape: CIRCLE, angle: 45 },
  { color: "#e8710a", shape: polygon(3, [1.4]), angle: 135, dashes: "3 4" },
  { color: "#12946c", shape: polygon(4, [1.3], 1 / 8), angle: 70, dashes: "10 4" },
  { color: "#c2358a", shape: polygon(4, [1.35]), angle: 160 },
  { color: "#7c4dcc", shape: polygon(10, [1.55, 0.7]), angle: 110 },
  { color: "#b38f00", shape: PLUS, angle: 45, dashes: "3 4" },
  { color: "#0e9bc0", shape: polygon(3, [1.4], 1 / 2), angle: 90 },
  { color: "#c62828", shape: HOURGLASS, angle: 0, dashes: "3 4" },
  { color: "#7a5230", shape: polygon(5, [1.2]), angle: 20 },
  { color: "#6a9a14", shape: polygon(8, [1.6, 0.6]), angle: 140, dashes: "10 4" },
];
const NEUTRAL = { color: MUTED, shape: CROSS, angle: 45, isCrossed: true };

/** The code of a rejection, or of a point that is in no cluster yet. */
export const NO_CLASS = -1;

export const lookOf = (code) => LOOKS[code] ?? NEUTRAL;

export function mark(code, [x, y], radius, { isHollow = false, ...attributes } = {}) {
  const { color, shape } = lookOf(code);
  return svg("path", {
    d: shape,
    transform: `translate(${x} ${y}) scale(${radius})`,
    fill: isHollow ? "none" : color,
    stroke: isHollow ? color : "white",
    "stroke-width": (isHollow ? 1 : 0.8) / radius,
    "stroke-opacity": isHollow && 0.55,
    "stroke-linejoin": "round",
    ...attributes,
  });
}

/** The patterns that fill the regions. A projector washes out tints, so it gets `strength` 2. */
export function hatchings(strength) {
  return [NO_CLASS, ...LOOKS.keys()].map((code) => {
    const { color, angle, dashes, isCrossed } = lookOf(code);
    const tile = { width: 14, height: 14 };
    return svg(
      "pattern",
      {
        id: `hatching${code}`,
        patternUnits: "userSpaceOnUse",
        patternTransform: `rotate(${angle})`,
        ...tile,
      },
      svg("rect", { ...tile, fill: color, opacity: 0.08 * strength }),
      svg("path", {
        d: isCrossed ? "M7,0V14M0,7H14" : "M7,0V14",
        stroke: color,
        "stroke-dasharray": dashes,
        opacity: 0.22 * strength,
      }),
    );
  });
}

export const hatching = (code) => `url(#hatching${code})`;

/** A class's mark on its region, in a square of 24 units. */
export const swatch = (code) => [
  svg("rect", { width: 24, height: 24, rx: 4, fill: hatching(code), stroke: FAINT }),
  mark(code, [12, 12], 6),
];

export const icon = (...shapes) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, shapes);

/** A name after its mark, for a table or a sentence. */
export const badge = (code, name) =>
  html(
    "span",
    { class: "badge", title: name },
    icon(mark(code, [12, 12], 7)),
    html("bdi", {}, name),
  );
