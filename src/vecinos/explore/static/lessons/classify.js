// The lesson on classifying: a query's vote, the regions, and the errors.

import { byId, html, redraw, whenChanged } from "../dom.js";
import { classNames } from "../drawing.js";
import { percent, say } from "../language.js";
import { line, markRadius, ring, token } from "../plane/figure.js";
import { INK, NO_CLASS, icon, mark } from "../plane/marks.js";
import { Channel, RegionsChannel } from "../server.js";
import { classifier } from "../settings.js";
import { isHurried, state, update } from "../store.js";
import { chart } from "./chart.js";
import { classBadge, codeOf, decimal, labeled, share, table, whole } from "./table.js";

const vote = new Channel("vote", update);
const regions = new RegionsChannel("regions", update);
const scores = new Channel("scores", update);

export const channels = [vote, regions, scores];
export const regionsChannel = regions;

export function question() {
  const { drawing } = state;
  const job = { X: drawing.points, y: classNames(drawing), ...classifier() };
  return { job, query: drawing.queries[0] };
}

export function ask(window) {
  const { job, query } = question();
  vote.ask({ job, query, window });
  regions.ask({ job, window });
  if (!isHurried()) scores.ask({ job });
}

export function picture(scale) {
  const {
    points,
    labels,
    queries: [query],
  } = state.drawing;
  const { neighbors = [], ball, prototypes, question: asked } = vote.answer ?? {};
  const rows = asked?.job.X.length === points.length ? points : asked?.job.X;
  const voters = neighbors.map(({ row }) => (prototypes ?? rows)[row]);
  const radius = markRadius(scale);
  const prototype = ({ row, label }) =>
    mark(codeOf(label), scale.toPixel(prototypes[row]), 0.7 * scale.rem, { stroke: INK });
  return {
    answer: regions.sharpest,
    codeOf,
    look: (at) => ({ code: labels[at] }),
    under: [
      ball &&
        line(scale, [...ball, ball[0]], {
          fill: "white",
          "fill-opacity": 0.3,
          "stroke-dasharray": "5 4",
        }),
      voters.map((place) => line(scale, [query, place], { class: "vote" })),
    ],
    over: [
      prototypes
        ? neighbors.map(prototype)
        : voters.map((place) => ring(scale.toPixel(place), 1.8 * radius)),
      token(scale.toPixel(query), "?", scale.rem, { id: "query" }),
    ],
  };
}

export function refreshResults(epoch) {
  showVote(vote.answer, epoch);
  showScores(scores.answer, vote.answer && scores.problem, epoch);
}

const showVote = whenChanged((answer) => {
  redraw(byId("summary"), answer && summary(answer));
  redraw(byId("worked"), answer && neighborsTable(answer));
});

function summary({ totals, neighbors, prototypes, question: { job } }) {
  const { prediction, reason, label, tied } = totals.find((total) => total.winner);
  const nVoters = totals.reduce((sum, { votes }) => sum + votes, 0);
  const { rule, class_weight, tie_break = "nearest" } = job.parameters;
  const columns = [
    labeled("label"),
    !prototypes && whole("votes"),
    rule === "vote" || prototypes ? decimal("weight") : decimal("mean_distance"),
    ((!prototypes && rule !== "vote") || class_weight) && decimal("score"),
    share("share"),
    decimal("tie_break"),
  ];
  const remarks = [
    reason && say(`reason.${reason}`, { label }),
    tied && say("tied", { rule: say(`tie_break.${tie_break}`) }),
    nVoters > neighbors.length && say("more_voters", { n: nVoters }),
  ];
  const totalsTable = table(totals, columns.filter(Boolean), {
    isNotable: (total) => total.winner,
  });
  return [
    html("h2", { id: "prediction" }, say("prediction"), " ", classBadge(prediction)),
    remarks.filter(Boolean).map((remark) => html("p", {}, remark)),
    html("div", { id: "totals", class: "scrolls" }, totalsTable),
  ];
}

function neighborsTable({ neighbors, prototypes }) {
  const row = prototypes ? [] : [whole("row")];
  const columns = [whole("rank"), ...row, labeled("label"), decimal("distance"), decimal("weight")];
  const caption = say(prototypes ? "prototypes" : "neighbors");
  return table(neighbors, columns, { caption, selects: !prototypes });
}

const showScores = whenChanged((answer, problem) => {
  const message = problem && html("p", { class: "problem" }, problem.words);
  redraw(byId("scores"), answer ? [answer.by_k && errorByK(answer), confusion(answer)] : message);
});

function errorByK({ by_k: { errors, train_errors, best }, question: { job } }) {
  const about = say("errors.best", { best });
  return html(
    "figure",
    { id: "errors" },
    html("figcaption", {}, say("errors")),
    chart([errors, train_errors], job.parameters.n_neighbors, percent, about),
    html(
      "p",
      {},
      html("span", { class: "key" }, say("errors.left_out")),
      " ",
      html("span", { class: "key dashed" }, say("errors.training")),
    ),
    html("p", {}, about, " ", "reject_label" in job.parameters && say("errors.no_rejection")),
  );
}

function confusion({ classes, confusion: counts, accuracy, by_k }) {
  const hasRejections = counts.some((row) => row.at(-1) > 0);
  const answers = hasRejections ? [...classes, say("rejected")] : classes;
  const heads = answers.map((title, at) => {
    const code = at < classes.length ? codeOf(title) : NO_CLASS;
    return html("th", { scope: "col", title }, icon(mark(code, [12, 12], 7)));
  });
  const rows = classes.map((label, truth) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", class: "words" }, classBadge(label)),
      answers.map((_, at) =>
        html("td", { class: at === truth && "notable" }, `${counts[truth][at]}`),
      ),
    ),
  );
  return html(
    "figure",
    { id: "confusion", class: "scrolls" },
    html("figcaption", {}, say("confusion")),
    html(
      "table",
      {},
      html("thead", {}, html("tr", {}, html("td", {}), heads)),
      html("tbody", {}, rows),
    ),
    html(
      "p",
      {},
      say(by_k ? "confusion.left_out" : "confusion.training", { accuracy: percent(accuracy) }),
    ),
  );
}
