// The lesson on editing and condensing: what each pass keeps, and why.

import { byId, html, redraw, whenChanged } from "../dom.js";
import { classNames } from "../drawing.js";
import { number, say } from "../language.js";
import { line, markRadius, ring } from "../plane/figure.js";
import { badge } from "../plane/marks.js";
import { RegionsChannel } from "../server.js";
import { selector } from "../settings.js";
import { isHurried, state, update } from "../store.js";
import { showStep } from "./stepper.js";
import { codeOf, decimal, labeled, listed, table, whole, words } from "./table.js";

const selection = new RegionsChannel("selection", update);

export const channels = [selection];
export const regionsChannel = selection;

export function question() {
  const { drawing, step } = state;
  return { job: { X: drawing.points, y: classNames(drawing), ...selector() }, step };
}

export const ask = (window) => selection.ask({ ...question(), window, is_hurried: isHurried() });

export function picture(scale) {
  const {
    drawing: { points, labels },
    selected,
  } = state;
  const records = selection.answer?.table.length === points.length ? selection.answer.table : [];
  const judged = selected?.list === "points" ? records[selected.at] : null;
  const changed = records.filter(({ action }) => action);
  const keptSize = records.filter(({ kept }) => kept).length < points.length / 2 ? 1.35 : 1;
  const look = ({ label, kept }) => ({
    code: codeOf(label),
    isHollow: !kept,
    size: kept ? keptSize : 1,
  });
  return {
    answer: selection.sharpest,
    codeOf,
    look: (at) => (records[at] ? look(records[at]) : { code: labels[at] }),
    under: judged?.neighbors?.map((row) =>
      line(scale, [points[judged.row], points[row]], { class: "vote" }),
    ),
    // Where most points change, their rings would hide the picture.
    over:
      changed.length <= points.length / 2 &&
      changed.map(({ row }) =>
        ring(scale.toPixel(points[row]), 1.9 * markRadius(scale), { "stroke-width": 1 }),
      ),
  };
}

export function refreshResults(epoch) {
  showSummary(selection.answer, epoch);
  const records = listedRecords(selection.answer, byId("only-changes").checked);
  showStep(selection.answer, records, epoch, passTable);
}

const listedRecords = whenChanged((answer, onlyChanges) =>
  answer?.table.filter(({ action }) => action || !onlyChanges),
);

const showSummary = whenChanged((answer) => {
  redraw(byId("scores"));
  redraw(byId("summary"), answer && summary(answer));
});

function summary({ step, n_steps, table: records }) {
  const kept = records.filter((record) => record.kept).length;
  const changed = records.filter((record) => record.action).length;
  return [
    html("h2", {}, say("pass.title", { step, n_steps, kept, n: records.length })),
    html("p", {}, say(`stage.${records[0].stage}`), " ", say("pass.changed", { changed })),
  ];
}

function passTable(records) {
  const columns = [
    whole("row"),
    labeled("label"),
    words("outcome", (outcome) => say(`outcome.${outcome}`)),
    labeled("predicted"),
    words("neighbors", (neighbors) =>
      neighbors.map(([row, label]) => [badge(codeOf(label), `${row}`), " "]),
    ),
    listed("needed_by"),
    listed("misleads"),
    ...["block", "successes", "trials"].map(whole),
    listed("distances", number),
    whole("turn"),
    decimal("enemy_distance"),
    listed("associates"),
  ];
  const shown = records.map((record) => ({
    ...record,
    outcome: record.action || (record.kept ? "kept" : "out"),
    neighbors: record.neighbors?.map((row, at) => [row, record.neighbor_labels[at]]),
  }));
  return table(shown, columns, { isNotable: (record) => record.action !== "", selects: true });
}
