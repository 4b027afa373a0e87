// Going through the steps of a method, and through the rows of a long table.

import { byId, offer, setEnabled, redraw, whenChanged } from "../dom.js";
import { isHurried, state, update } from "../store.js";

const ROWS_AT_ONCE = 60;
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

/** Show some `records` of a step's answer, a page at a time. `tableOf` makes a page's table. */
export function showStep(answer, records, epoch, tableOf) {
  const { step, selected } = state;
  const nSteps = answer?.n_steps ?? 1;
  Object.assign(slider, { max: nSteps, value: step });
  setEnabled(byId("back"), Math.min(step, nSteps) > 1);
  setEnabled(byId("forward"), step < nSteps);
  if (isHurried()) return;
  offerPages(records);
  const at =
    selected?.list === "points" ? records?.findIndex(({ row }) => row === selected.at) : -1;
  if (at >= 0) pages.value = at - (at % ROWS_AT_ONCE);
  byId("paging").hidden = pages.length < 2;
  showPage(answer, records, Number(pages.value), tableOf, epoch);
}

const pageAt = (records, first) => records.slice(first, first + ROWS_AT_ONCE);

const offerPages = whenChanged((records = []) => {
  const firsts = [...records.keys()].filter((at) => at % ROWS_AT_ONCE === 0);
  const span = (page) => `${page[0].row}–${page.at(-1).row}`;
  offer(
    pages,
    firsts.map((first) => [first, span(pageAt(records, first))]),
  );
});

const showPage = whenChanged((answer, records, first, tableOf) => {
  redraw(byId("worked"), answer && tableOf(pageAt(records, first), answer));
});
