// Going through the steps of a method, and through the rows of a long table.

import { byId, offer, setEnabled, redraw, whenChanged } from "./dom.js";
import { currentLanguage } from "./language.js";
import { state, update } from "./store.js";

const ROWS_AT_ONCE = 50;
const slider = byId("step");
const pages = byId("rows");

export function listenToStepper() {
  const nSteps = () => Number(slider.max);
  const stepBy = (by) => {
    const step = Math.min(state.step, nSteps()) + by;
    if (step >= 1 && step <= nSteps()) update({ step });
  };
  byId("back").onclick = () => stepBy(-1);
  byId("forward").onclick = () => stepBy(1);
  slider.oninput = () => update({ step: slider.valueAsNumber });
  pages.onchange = () => update({ selected: null });
}

/** Show a step's answer. `tableOf` makes the table of some of its records. */
export function showStep(answer, visit, tableOf) {
  const { step, selected } = state;
  const nSteps = answer?.n_steps ?? 1;
  const nRows = answer?.table.length ?? 0;
  Object.assign(slider, { max: nSteps, value: step });
  setEnabled(byId("back"), Math.min(step, nSteps) > 1);
  setEnabled(byId("forward"), step < nSteps);
  offerPages(nRows);
  if (selected?.list === "points") pages.value = selected.at - (selected.at % ROWS_AT_ONCE);
  byId("paging").hidden = nRows <= ROWS_AT_ONCE;
  showRows(answer, Number(pages.value), tableOf, visit, currentLanguage());
}

const offerPages = whenChanged((nRows) => {
  const firsts = Array.from({ length: Math.ceil(nRows / ROWS_AT_ONCE) }, (_, at) => at * ROWS_AT_ONCE);
  offer(pages, firsts.map((first) => [first, `${first}–${Math.min(first + ROWS_AT_ONCE, nRows) - 1}`]));
});

const showRows = whenChanged((answer, first, tableOf) => {
  redraw(byId("worked"), answer && tableOf(answer.table.slice(first, first + ROWS_AT_ONCE), answer));
});
