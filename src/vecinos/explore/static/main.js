// Starts the page, and draws it again after each change.
//
// An edit changes the `store`. The lesson that is showing then asks the `server` whatever has
// changed, and each answer is drawn as it comes. A lesson is a module of `lessons/`
// with `question`, `ask`, `picture`, `refreshResults` and its channels. `plane/` draws and edits.

import { builtIn, fromTable, listenToData } from "./data.js";
import { byId, html, redraw, show, whenChanged } from "./dom.js";
import { listenToExports } from "./exports.js";
import { currentLanguage, say, setLanguage } from "./language.js";
import * as classify from "./lessons/classify.js";
import * as cluster from "./lessons/cluster.js";
import * as select from "./lessons/select.js";
import { listenToStepper } from "./lessons/stepper.js";
import { highlightSelected, listenToTable } from "./lessons/table.js";
import { currentScale, drawFigure } from "./plane/figure.js";
import { listenToKeys } from "./plane/keyboard.js";
import { listenToPointer } from "./plane/pointer.js";
import { listenToToolbar, refreshToolbar } from "./plane/toolbar.js";
import { Problem, request } from "./server.js";
import { fillSettings, listenToSettings, refreshSettings } from "./settings.js";
import { edit, onChange, remember, remembered, state, update } from "./store.js";

const LESSONS = { classify, select, cluster };
const PAUSE_MS = 250; // before the regions are sharpened
const RETRY_MS = 2000;

let frame = 0;
let pause = 0;

function scheduleRefresh() {
  document.body.ariaBusy = "true";
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    refresh();
  });
}

function refresh() {
  const lesson = LESSONS[state.lesson];
  const epoch = epochOf(lesson, currentLanguage(), state.drawing.classes);
  showLesson(state.lesson);
  document.documentElement.classList.toggle("projected", state.isProjected);
  byId("projector").ariaPressed = `${state.isProjected}`;
  showSettings(epoch);
  const scale = currentScale();
  lesson.ask(scale.window);
  refreshToolbar();
  drawFigure(scale, lesson.picture(scale));
  lesson.refreshResults(epoch);
  highlightSelected();
  const [{ problem, answer }] = lesson.channels;
  showMessage(state.message, problem, currentLanguage());
  showNotes(answer?.notes, epoch);
  document.body.ariaBusy = `${lesson.channels.some((channel) => channel.isBusy)}`;
  clearTimeout(pause);
  if (state.isDragging) return;
  remember();
  pause = setTimeout(() => lesson.regionsChannel.sharpen(), PAUSE_MS);
}

/** With another lesson, language or set of classes, nothing that was answered or drawn holds. */
const epochOf = whenChanged((lesson) => {
  for (const channel of lesson.channels) channel.forget();
  return Symbol();
});

const showLesson = whenChanged((name) => {
  byId("lessons").querySelector(`[value=${name}]`).checked = true;
  for (const element of document.querySelectorAll("[data-lessons]")) {
    element.hidden = !element.dataset.lessons.split(" ").includes(name);
  }
});

const showSettings = whenChanged(refreshSettings);

const showMessage = whenChanged((message, problem) => {
  show(byId("message"), message ?? problem?.words);
});

const showNotes = whenChanged((notes = []) => {
  const paragraphs = notes.map((note) => html("p", {}, new Problem(note).words));
  redraw(byId("notes"), paragraphs);
});

function listenToHeader() {
  byId("lessons").onchange = ({ target: { value: lesson } }) => {
    const needsCenters = lesson === "cluster" && !state.drawing.centers.length;
    update({
      lesson,
      tool: needsCenters ? "center" : "move",
      selected: null,
      step: 1,
      message: null,
    });
  };
  byId("projector").onclick = () => update({ isProjected: !state.isProjected });
  byId("language").onchange = ({ target }) =>
    translate(target.value).then(() => update({ message: null }));
}

async function translate(language) {
  await setLanguage(language);
  byId("language").value = language;
  fillSettings();
}

/** The tab's own drawing, if it has one. A new table from the command line can be undone to it. */
function openDrawing() {
  const { table } = state.start;
  const earlier = remembered();
  const isNewTable = table && table.digest !== earlier?.source;
  const { drawing, message } = isNewTable
    ? fromTable(table)
    : (earlier ?? { drawing: builtIn("blobs") });
  const changes = { source: table?.digest, message };
  update({ drawing: earlier?.drawing ?? drawing, ...changes });
  if (earlier && isNewTable) edit(drawing, changes);
}

/** Go on by itself once a stopped server has been started again. */
function retry() {
  const { channels } = LESSONS[state.lesson];
  if (!channels.some(({ problem }) => problem?.key === "problem.no_server")) return;
  for (const channel of channels) channel.forget();
  update();
}

state.start = await (await request("start")).json();
await translate(state.start.language);
onChange(scheduleRefresh);
openDrawing();
listenToHeader();
listenToSettings(update);
listenToToolbar();
listenToPointer();
listenToKeys();
listenToStepper();
listenToTable();
listenToData();
listenToExports(() => LESSONS[state.lesson].question());
new ResizeObserver(scheduleRefresh).observe(byId("plane"));
setInterval(retry, RETRY_MS);
