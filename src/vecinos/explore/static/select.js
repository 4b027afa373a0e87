// The lesson on editing and condensing: what each pass keeps, and why.

import { byId, html, redraw, whenChanged } from "./dom.js";
import { classNames } from "./drawing.js";
import { line, markRadius, ring } from "./figure.js";
import { currentLanguage, number, say } from "./language.js";
import { badge } from "./marks.js";
import { RegionsChannel } from "./server.js";
import { selector } from "./settings.js";
import { showStep } from "./stepper.js";
import { state, update } from "./store.js";
import { codeOf, decimal, labeled, listed, table, whole, words } from "./table.js";

const selection = new RegionsChannel("selection", update);

export const channels = [selection];
export const regionsChannel = selection;

export function question() {
  const { drawing, step } = state;
  return { job: { X: drawing.points, y: classNames(drawing), ...selector() }, step };
}

export const ask = (window) => selection.ask({ ...question(), window });

export function picture(scale) {
  const { drawing: { points, labels }, selected } = state;
  const records = selection.answer?.table.length === points.length ? selection.answer.table : [];
  const judged = selected?.list === "points" ? records[selected.at] : null;
  const changed = records.filter(({ action }) => action);
  const look = ({ label, kept }) => ({ code: codeOf(label), isHollow: !kept });
  return {
    answer: selection.sharpest,
    codeOf,
    look: (at) => (records[at] ? look(records[at]) : { code: labels[at] }),
    under: judged?.neighbors?.map((row) => line(scale, [points[judged.row], points[row]], { class: "vote" })),
    // Where most points change, their rings would hide the picture.
    over:
      changed.length <= points.length / 2 &&
      changed.map(({ row }) => ring(scale.toPixel(points[row]), 1.9 * markRadius(scale), { "stroke-width": 1 })),
  };
}

export function refreshResults(visit) {
  showSummary(selection.answer, visit, currentLanguage());
  const records = listedRecords(selection.answer, byId("only-changes").checked);
  showStep(selection.answer, records, visit, passTable);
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
    words("neighbors", (neighbors) => neighbors.map(([row, label]) => [badge(codeOf(label), `${row}`), " "])),
    listed("distances", number),
    ...["turn", "block", "successes", "trials"].map(whole),
    decimal("enemy_distance"),
    ...["needed_by", "misleads", "associates"].map((name) => listed(name)),
  ];
  const shown = records.map((record) => ({
    ...record,
    outcome: record.action || (record.kept ? "kept" : "out"),
    neighbors: record.neighbors?.map((row, at) => [row, record.neighbor_labels[at]]),
  }));
  return table(shown, columns, { isNotable: (record) => record.action !== "", selects: true });
}
