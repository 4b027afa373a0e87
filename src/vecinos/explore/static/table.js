// A worked table: some columns of the library's records.

import { html } from "./dom.js";
import { number, percent, say } from "./language.js";
import { badge } from "./marks.js";
import { state, update } from "./store.js";

const column = (name, format, options) => ({ name, format, title: say(`column.${name}`), ...options });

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
    const select = () => update({ selected: { list: "points", at: record.row } });
    const attributes = selects ? { "data-row": record.row, onclick: select } : {};
    return html("tr", { class: isNotable?.(record) && "notable", ...attributes }, cells);
  });
  const heads = used.map(({ title, class: kind }) => html("th", { scope: "col", class: kind }, title));
  return html(
    "table",
    {},
    caption && html("caption", {}, caption),
    html("thead", {}, html("tr", {}, heads)),
    html("tbody", {}, rows),
  );
}

/** Mark the selected point's row, if the table has it. */
export function highlight(parent, selected) {
  parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = selected?.list === "points" && parent.querySelector(`[data-row="${selected.at}"]`);
  if (!row) return;
  row.ariaCurrent = "true";
  if (parent.scrollHeight > parent.clientHeight) row.scrollIntoView({ block: "nearest" });
}

const hasValue = (value) => value !== null && value !== undefined && value.length !== 0;
