// Starting afresh, from a built-in set or from two columns of a table.

import { byId, html, offer, show, svg } from "./dom.js";
import { drawingOf } from "./drawing.js";
import { say } from "./language.js";
import { mark } from "./plane/marks.js";
import { Scale } from "./plane/scale.js";
import { Problem, request } from "./server.js";
import { edit, state } from "./store.js";

const dialog = byId("data");
const menus = byId("columns").elements;
let openTable = null;

export const builtIn = (name) => {
  const { X, y, axes } = state.start.sets[name];
  return drawingOf(X, y, axes);
};

/** The drawing of a table's columns, and a message if it lacks any of the rows. */
export function fromTable(table, [nameX, nameY, nameOfClass] = table.chosen) {
  const numbers = new Map(table.numbers);
  const [xs, ys] = [numbers.get(nameX), numbers.get(nameY)];
  const labels = new Map(table.labels).get(nameOfClass) ?? xs.map(() => "A");
  const rows = [...xs.keys()].filter((at) => [xs, ys, labels].every((cells) => cells[at] !== null));
  const points = rows.map((at) => [xs[at], ys[at]]);
  const remarks = [
    table.n_rows > xs.length && say("data.sampled", { n: table.n_rows, most: xs.length }),
    !nameOfClass && say("data.unlabeled", { most: state.start.limits.classes }),
    rows.length < xs.length && say("data.incomplete", { n: xs.length - rows.length }),
  ];
  const drawing = drawingOf(
    points,
    rows.map((at) => labels[at]),
    [nameX, nameY],
  );
  return { drawing, message: remarks.filter(Boolean).join(" ") || null };
}

export function listenToData() {
  openTable = state.start.table;
  byId("open-data").onclick = () => {
    show(byId("sets"), Object.keys(state.start.sets).map(setButton));
    showTable();
    dialog.showModal();
  };
  byId("choose-file").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => {
    await read(target.files[0]);
    target.value = ""; // so that the same file can be chosen again, once it is mended
  };
  byId("columns").onsubmit = () => {
    openTable.chosen = [menus.x.value, menus.y.value, menus.label.value];
    load(fromTable(openTable));
  };
}

function load({ drawing, message = null }) {
  const tool = drawing.points.length ? "move" : "add";
  edit(drawing, { message, tool, selected: null, step: 1, label: 0 });
  dialog.close();
}

function setButton(name) {
  const drawing = builtIn(name);
  const scale = new Scale(drawing.frame, { x: 0, y: 0, width: 150, height: 90 }, 1);
  const radius = drawing.points.length > 100 ? 2.2 : 3.2;
  const marks = drawing.points.map((place, at) =>
    mark(drawing.labels[at], scale.toPixel(place), radius, { stroke: "none" }),
  );
  const thumbnail = svg("svg", { viewBox: "0 0 150 90", "aria-hidden": "true" }, marks);
  return html(
    "button",
    { value: name, onclick: () => load({ drawing }) },
    thumbnail,
    say(`set.${name}`),
  );
}

async function read(file) {
  const most = state.start.limits.bytes;
  byId("columns").hidden = byId("file-notes").hidden = true; // they are the last table's
  tell(say("data.reading"));
  try {
    if (file.size > most) throw new Problem({ problem: "large_file", most: most / 1e6 });
    const path = `columns?${new URLSearchParams({ name: file.name })}`;
    openTable = await (await request(path, file, "application/octet-stream")).json();
    showTable();
    menus.x.focus();
  } catch (problem) {
    tell(problem.words, "problem");
  }
}

function tell(words, kind = "") {
  byId("file-message").className = kind;
  show(byId("file-message"), words);
}

function showTable() {
  byId("columns").hidden = byId("file-notes").hidden = !openTable;
  if (!openTable) return tell(say("data.formats"));
  const { name, n_rows, numbers, labels, chosen, notes } = openTable;
  const options = (columns) => columns.map(([title]) => [title, title]);
  tell(say("data.read", { name, n: n_rows }));
  offer(menus.x, options(numbers), chosen[0]);
  offer(menus.y, options(numbers), chosen[1]);
  offer(menus.label, [["", say("data.no_class")], ...options(labels)], chosen[2]);
  show(
    byId("file-notes").lastElementChild,
    notes.map((note) => html("li", {}, note)),
  );
}
