// The form of settings, and the estimators' parameters that it stands for.

import { byId, html, offer, show } from "./dom.js";
import { number, say } from "./language.js";
import { state } from "./store.js";

const form = byId("settings");
const controls = form.elements;
const THRESHOLDS = ["min_votes", "min_margin", "min_share", "max_distance"];
const PROTOTYPES = ["nearest_to_mean", "mean", "medoid"];
const ALTERNATIVES = { start: ["hart", "all"], rejected: ["drop", "mark"] };
const SEED = 0; // so that the copied Python draws as the page did
const FIXED = { random_state: SEED, time_limit: 5 };

/** Fill the menus, in the current language. */
export function fillSettings() {
  const { rules, weights, tie_breaks, metrics, methods } = state.start.choices;
  offerNamed(controls.rule, [...Object.keys(rules), "minimum_distance"], "vote");
  offerNamed(controls.prototype, PROTOTYPES);
  offerNamed(controls.weights, weights);
  offerNamed(controls.tie_break, tie_breaks);
  offerNamed(controls.metric, metrics);
  const method = controls.method.value || "wilson";
  const groups = ["editing", "condensing"].map((family) => {
    const group = html("optgroup", { label: say(`family.${family}`) });
    const kinds = Object.keys(methods).filter((kind) => methods[kind].family === family);
    offer(
      group,
      kinds.map((kind) => [kind, say(`method.${kind}`)]),
      method,
    );
    return group;
  });
  show(controls.method, groups);
  fillMethodParameters(ownParameters());
}

export function listenToSettings(onChange) {
  form.addEventListener("input", ({ target }) => {
    if (target === controls.method) fillMethodParameters({});
    refreshSettings();
    onChange(target === controls.method ? { step: 1, message: null } : { message: null });
  });
  form.addEventListener("submit", (event) => event.preventDefault());
}

/** Show each slider's value, and turn off the controls that the others leave without effect. */
export function refreshSettings() {
  const rule = state.start.choices.rules[controls.rule.value];
  for (const name of ["n_neighbors", "weights", "tie_break", "include_ties", "class_weight"]) {
    controls[name].closest("label").hidden = !rule;
  }
  controls.prototype.closest("label").hidden = Boolean(rule);
  byId("rejection").hidden = !rule || state.lesson !== "classify";
  controls.weights.disabled = !rule?.takes_weights;
  for (const name of ["include_ties", "min_votes", "min_margin"]) {
    controls[name].disabled = Boolean(rule?.is_per_class);
  }
  controls.n_neighbors.nextElementSibling.value = controls.n_neighbors.value;
  for (const slider of [controls.weight_x, controls.weight_y]) {
    slider.disabled = controls.metric.value === "mahalanobis";
    slider.ariaValueText = slider.nextElementSibling.value = number(weightOf(slider));
  }
}

/** The `method` and `parameters` of the classifier. */
export function classifier() {
  if (controls.rule.value === "minimum_distance") {
    const parameters = { prototype: controls.prototype.value, ...distance() };
    return { method: "minimum_distance", parameters };
  }
  const thresholds = valuesOf(THRESHOLDS.map((name) => controls[name]));
  const names = ["n_neighbors", "rule", "weights", "tie_break", "include_ties"];
  const parameters = {
    ...valuesOf(names.map((name) => controls[name])),
    ...distance(),
    ...thresholds,
  };
  if (controls.class_weight.checked) parameters.class_weight = "balanced";
  if (parameters.tie_break === "random") parameters.random_state = SEED;
  if (Object.keys(thresholds).length) parameters.reject_label = rejectLabel();
  return { method: "knn", parameters };
}

/** The `method` and `parameters` of the selector. */
export function selector() {
  const fixed = Object.entries(FIXED).filter(([name]) => name in methodDefaults());
  const parameters = { ...ownParameters(), ...Object.fromEntries(fixed), ...distance() };
  if (parameters.rejected === "mark") parameters.reject_label = rejectLabel();
  return { method: controls.method.value, parameters };
}

function distance() {
  const weights = [controls.weight_x, controls.weight_y].map(weightOf);
  const areUsed = !controls.weight_x.disabled && weights.some((weight) => weight !== 1);
  return { metric: controls.metric.value, feature_weights: areUsed ? weights : null };
}

/** A slider counts doublings, and its first notch is 0. */
const weightOf = (slider) => (slider.value === slider.min ? 0 : 2 ** slider.valueAsNumber);

function rejectLabel() {
  let label = say("rejected");
  while (state.drawing.classes.includes(label)) label += "?";
  return label;
}

const methodDefaults = () => state.start.choices.methods[controls.method.value].defaults;

const ownParameters = () => valuesOf(byId("method-parameters").querySelectorAll("input, select"));

/** A control for each parameter of the selector. None has a `name`: the vote's would clash. */
function fillMethodParameters(values) {
  const own = Object.entries({ ...methodDefaults(), ...values }).filter(
    ([name, value]) => value !== null && !(name in FIXED),
  );
  show(
    byId("method-parameters"),
    own.map(([name, value]) => parameterControl(name, value)),
  );
}

function parameterControl(name, value) {
  const text = html("span", {}, say(`parameter.${name}`));
  const attributes = { "data-parameter": name };
  if (typeof value === "boolean") {
    const box = html("input", { ...attributes, type: "checkbox", checked: value });
    return html("label", {}, box, text);
  }
  if (typeof value === "number") {
    const range = name.startsWith("z_") ? { min: 0, step: 0.1 } : { min: 1 };
    return html(
      "label",
      {},
      text,
      html("input", { ...attributes, ...range, type: "number", value }),
    );
  }
  const menu = html("select", attributes);
  offerNamed(menu, ALTERNATIVES[name], value);
  return html("label", { class: "stacked" }, text, menu);
}

const nameOf = (control) => control.name || control.dataset.parameter;

function offerNamed(menu, values, usual) {
  offer(
    menu,
    values.map((value) => [value, say(`${nameOf(menu)}.${value}`)]),
    menu.value || usual,
  );
}

/** By name, for those that are on and filled in. */
function valuesOf(someControls) {
  const given = [...someControls].filter((control) => !control.disabled && control.value !== "");
  return Object.fromEntries(given.map((control) => [nameOf(control), valueOf(control)]));
}

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  return control instanceof HTMLInputElement ? control.valueAsNumber : control.value;
}
