// A small chart of curves over the whole numbers from 1.

import { svg } from "../dom.js";
import { ring, text } from "../plane/figure.js";
import { FAINT, INK, MUTED } from "../plane/marks.js";
import { roundStep } from "../plane/scale.js";

const [WIDTH, HEIGHT] = [230, 112];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, WIDTH - 8, 8, HEIGHT - 18];

/** The first curve is solid, with a ring at `current`, and any other is dashed. */
export function chart(curves, current, format, description) {
  const [first] = curves;
  const yStep = roundStep((Math.max(...curves.flat()) || 1) / 3);
  const yTicks = multiples(yStep, 0, Math.max(...curves.flat(), yStep) + 0.999 * yStep);
  const xTicks = multiples(roundStep(Math.max(1, first.length / 6)), 1, first.length);
  const x = (count) => LEFT + ((RIGHT - LEFT) * (count - 0.5)) / first.length;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / yTicks.at(-1);
  return svg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      "font-size": 11,
      role: "img",
      "aria-label": description,
    },
    yTicks.map((value) => [
      svg("path", { d: `M${LEFT},${y(value)}H${RIGHT}`, stroke: FAINT }),
      text([LEFT - 4, y(value)], format(value), { "text-anchor": "end" }),
    ]),
    xTicks.map((count) => text([x(count), BOTTOM + 11], `${count}`)),
    curves.map((values, at) =>
      svg("polyline", {
        points: values.map((value, index) => [x(index + 1), y(value)]).join(" "),
        fill: "none",
        stroke: at ? MUTED : INK,
        "stroke-width": at ? 1 : 1.6,
        "stroke-dasharray": at > 0 && "3 3",
      }),
    ),
    ring([x(current), y(first[current - 1])], 3.5, { fill: "white" }),
  );
}

function multiples(step, from, to) {
  const all = Array.from({ length: Math.floor(to / step) + 1 }, (_, at) => at * step);
  return all.filter((value) => value >= from);
}
