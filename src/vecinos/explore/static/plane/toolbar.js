// What surrounds the plane: the tools, the classes, and the fields of the selected item.

import { byId, html, offer, setEnabled, show, whenChanged } from "../dom.js";
import { placeOf, reframed, renamed, withNewClass } from "../drawing.js";
import { currentLanguage, say } from "../language.js";
import { edit, redo, state, undo, update } from "../store.js";
import { move, relabel, remove } from "./actions.js";
import { icon, swatch } from "./marks.js";

const fields = byId("inspector").elements;

export function listenToToolbar() {
  byId("tools").onchange = ({ target }) => update({ tool: target.value, message: null });
  byId("classes").onchange = ({ target }) => update({ label: Number(target.value) });
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  byId("reframe").onclick = () => edit(reframed(state.drawing));
  byId("clear-centers").onclick = () =>
    edit({ ...state.drawing, centers: [] }, { tool: "center", step: 1 });
  byId("new-class").onclick = addClass;
  listenToRenaming();
  fields.x.onchange = fields.y.onchange = moveToFields;
  fields.label.onchange = () => relabel(state.selected, Number(fields.label.value));
  fields.delete.onclick = () => {
    remove(state.selected);
    byId("plane").focus();
  };
}

export function refreshToolbar() {
  const { drawing, selected, tool, lesson } = state;
  byId("tools").querySelector(`[value=${tool}]`).checked = true;
  setEnabled(byId("undo"), state.past.length > 0);
  setEnabled(byId("redo"), state.future.length > 0);
  byId("hint").textContent = say(tool === "move" ? `hint.${lesson}` : `hint.${tool}`);
  showClasses(drawing.classes, drawing.labels);
  byId("classes").querySelectorAll("input")[state.label].checked = true;
  showFields(selected, drawing, currentLanguage());
}

const showClasses = whenChanged((classes, labels) => {
  const choices = classes.map((name, code) =>
    html(
      "label",
      { title: name },
      html("input", { type: "radio", name: "class", value: code }),
      icon(swatch(code)),
      html("bdi", {}, name),
      html("small", {}, `${labels.filter((label) => label === code).length}`),
    ),
  );
  show(byId("classes"), choices);
});

const showFields = whenChanged((item, drawing) => {
  const isPoint = item?.list === "points";
  fields.what.value = item ? say(`item.${item.list}`, item) : "";
  fields.x.parentElement.hidden = fields.y.parentElement.hidden = !item;
  fields.label.hidden = !isPoint;
  fields.delete.hidden = !item || item.list === "queries";
  if (item) [fields.x.value, fields.y.value] = placeOf(drawing, item);
  if (isPoint) offer(fields.label, [...drawing.classes.entries()], `${drawing.labels[item.at]}`);
});

function moveToFields() {
  const place = [fields.x.valueAsNumber, fields.y.valueAsNumber];
  if (!state.selected) return;
  if (place.every((value) => Math.abs(value) <= state.start.limits.coordinate)) {
    move(state.selected, place);
  } else {
    update({ message: say("problem.not_a_number"), selected: { ...state.selected } });
  }
}

function addClass() {
  const { drawing, start } = state;
  const most = start.limits.classes;
  if (drawing.classes.length >= most) update({ message: say("problem.many_classes", { most }) });
  else edit(withNewClass(drawing), { label: drawing.classes.length, tool: "add" });
}

function listenToRenaming() {
  const form = byId("rename").querySelector("form");
  const field = form.elements.label;
  const check = () => {
    const owner = state.drawing.classes.indexOf(field.value);
    field.setCustomValidity(owner < 0 || owner === state.label ? "" : say("class.taken"));
  };
  byId("open-rename").onclick = () => {
    field.value = state.drawing.classes[state.label];
    check();
    byId("rename").showModal();
    field.select();
  };
  field.oninput = check;
  form.onsubmit = ({ submitter }) => {
    if (submitter.value === "rename") edit(renamed(state.drawing, state.label, field.value));
  };
}
