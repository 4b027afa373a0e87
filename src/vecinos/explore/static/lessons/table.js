// A worked table: some columns of the library's records.

import { byId, html, whenChanged } from "../dom.js";
import { number, percent, say } from "../language.js";
import { badge } from "../plane/marks.js";
import { state, update } from "../store.js";

const column = (name, format, options) => ({
  name,
  format,
  title: say(`column.${name}`),
  ...options,
});

export const whole = (name) => column(name, String);
export const decimal = (name, options) => column(name, number, options);
export const share = (name) => column(name, percent);
export const words = (name, format) => column(name, format, { class: "words" });
export const listed = (name, format = String) => words(name, (all) => all.map(format).join(" · "));
export const labeled = (name) => words(name, classBadge);

/** A label that is no class, such as that of a rejection, has the code -1. */
export const codeOf = (label) => state.drawing.classes.indexOf(label);

export const classBadge = (label) => badge(codeOf(label), label);

/** A column with no value in any record is left out. A click on a record selects its `row`. */
export function table(records, columns, { caption, isNotable, selects = false } = {}) {
  const used = columns.filter(({ name }) => records.some((record) => hasValue(record[name])));
  const rows = records.map((record) => {
    const cells = used.map(({ name, format, class: kind }) =>
      html("td", { class: kind }, hasValue(record[name]) && format(record[name])),
    );
    const attributes = {
      class: isNotable?.(record) && "notable",
      "data-row": selects && record.row,
    };
    return html("tr", attributes, cells);
  });
  const heads = used.map(({ title, class: kind }) =>
    html("th", { scope: "col", class: kind }, title),
  );
  return html(
    "table",
    {},
    caption && html("caption", {}, caption),
    html("thead", {}, html("tr", {}, heads)),
    html("tbody", {}, rows),
  );
}

export function listenToTable() {
  byId("worked").onclick = ({ target }) => {
    const row = target.closest("[data-row]");
    if (row) update({ selected: { list: "points", at: Number(row.dataset.row) } });
  };
}

/** Mark the selected point's row, if the table has it. */
export function highlightSelected() {
  const [parent, { selected }] = [byId("worked"), state];
  parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = selected?.list === "points" && parent.querySelector(`[data-row="${selected.at}"]`);
  if (!row) return;
  row.ariaCurrent = "true";
  scrollTo(row, selected.at);
}

/** Only on a new selection, so that the user can scroll away. The page itself stays still. */
const scrollTo = whenChanged((row) => {
  const parent = byId("worked");
  const above = row.offsetTop - parent.scrollTop;
  const isInView = above > row.offsetHeight && above < parent.clientHeight - row.offsetHeight;
  if (!isInView) parent.scrollTop = row.offsetTop - parent.clientHeight / 2;
});

const hasValue = (value) => value !== null && value !== undefined && value.length !== 0;
