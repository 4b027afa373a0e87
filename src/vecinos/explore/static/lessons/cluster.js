// The lesson on k-means: Lloyd's steps, from centres placed by hand.

import { byId, html, redraw, whenChanged } from "../dom.js";
import { classNames } from "../drawing.js";
import { number, say } from "../language.js";
import { line, token } from "../plane/figure.js";
import { INK, NO_CLASS, badge, mark } from "../plane/marks.js";
import { RegionsChannel } from "../server.js";
import { state, update } from "../store.js";
import { chart } from "./chart.js";
import { showStep } from "./stepper.js";
import { decimal, table, whole, words } from "./table.js";

const clustering = new RegionsChannel("clustering", update);

export const channels = [clustering];
export const regionsChannel = clustering;

export function question() {
  const { drawing, step } = state;
  const parameters = { n_clusters: drawing.centers.length, init: drawing.centers, tol: 0 };
  return { job: { X: drawing.points, y: classNames(drawing), method: "kmeans", parameters }, step };
}

export const ask = (window) => clustering.ask({ ...question(), window });

export function picture(scale) {
  const { table: records = [], centers: steps = [] } = clustering.answer ?? {};
  const moved = steps.length > 1 ? steps.at(-1) : [];
  const outlined = { stroke: INK, "stroke-width": 0.18 };
  return {
    answer: clustering.sharpest,
    codeOf: Number,
    look: (at) => ({ code: records[at]?.cluster ?? NO_CLASS }),
    under: [],
    over: [
      moved.map((_, cluster) =>
        line(
          scale,
          steps.map((centers) => centers[cluster]),
        ),
      ),
      state.drawing.centers.map((place, cluster) =>
        token(scale.toPixel(place), `${cluster}`, scale.rem, { class: "center" }),
      ),
      moved.map((place, cluster) =>
        mark(cluster, scale.toPixel(place), 0.75 * scale.rem, outlined),
      ),
    ],
  };
}

export function refreshResults(epoch) {
  showSummary(clustering.answer, epoch);
  showStep(clustering.answer, clustering.answer?.table, epoch, stepTable);
}

const showSummary = whenChanged((answer) => {
  redraw(byId("summary"), answer && summary(answer));
  redraw(byId("scores"), answer && [errorByStep(answer), centersTable(answer)]);
});

function summary({ step, n_steps, errors, table: records }) {
  return [
    html("h2", {}, say("step.title", { step, n_steps, error: number(errors[step - 1]) })),
    html("p", {}, say(`stage.${records[0].stage}`)),
  ];
}

const clusterColumn = () => words("cluster", (cluster) => badge(cluster, `${cluster}`));

function stepTable(records, { centers: [start] }) {
  const distances = start.map((_, at) =>
    decimal(`distance_${at}`, { title: say("column.to_center", { at }) }),
  );
  return table(records, [whole("row"), clusterColumn(), ...distances], { selects: true });
}

function errorByStep({ errors, step }) {
  const title = say("step.errors");
  return html("figure", {}, html("figcaption", {}, title), chart([errors], step, number, title));
}

function centersTable({ centers }) {
  const records = centers.at(-1).map(([x, y], cluster) => ({ cluster, x, y }));
  const caption = html("figcaption", {}, say("centers"));
  return html("figure", {}, caption, table(records, [clusterColumn(), decimal("x"), decimal("y")]));
}
