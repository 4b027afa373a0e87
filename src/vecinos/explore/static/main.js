// Starts the page, and draws it again after each change.
//
// An edit changes the `store`. The lesson that is showing then asks the `server` whatever has
// changed, and each answer is drawn as it comes. A lesson is a module: classify, select or cluster.

import * as classify from "./classify.js";
import * as cluster from "./cluster.js";
import { builtIn, fromTable, listenToData } from "./data.js";
import { byId, html, show, whenChanged } from "./dom.js";
import { listenToExports } from "./exports.js";
import { currentScale, drawFigure } from "./figure.js";
import { listenToKeys } from "./keyboard.js";
import { currentLanguage, say, setLanguage } from "./language.js";
import { listenToPointer } from "./pointer.js";
import * as select from "./select.js";
import { request } from "./server.js";
import { fillSettings, listenToSettings, refreshSettings } from "./settings.js";
import { listenToStepper } from "./stepper.js";
import { edit, onChange, remember, remembered, state, update } from "./store.js";
import { highlightSelected, listenToTable } from "./table.js";
import { listenToToolbar, refreshToolbar } from "./toolbar.js";

const LESSONS = { classify, select, cluster };
const PAUSE_MS = 250; // before the regions are sharpened
const RETRY_MS = 2000;

let visit = 0; // counts the changes of lesson, since all of them draw in the same places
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
  showLesson(state.lesson);
  document.documentElement.classList.toggle("projected", state.isProjected);
  byId("projector").ariaPressed = `${state.isProjected}`;
  refreshSettings();
  refreshToolbar();
  const scale = currentScale();
  lesson.ask(scale.window);
  drawFigure(scale, lesson.picture(scale));
  lesson.refreshResults(visit);
  highlightSelected();
  const [{ problem, answer }] = lesson.channels;
  showMessage(state.message, problem, currentLanguage());
  showNotes(answer?.notes.join(" "), currentLanguage());
  document.body.ariaBusy = `${lesson.channels.some((channel) => channel.isBusy)}`;
  clearTimeout(pause);
  if (state.isDragging) return;
  remember();
  pause = setTimeout(() => lesson.regionsChannel.sharpen(), PAUSE_MS);
}

const showLesson = whenChanged((name) => {
  visit += 1;
  byId("lessons").querySelector(`[value=${name}]`).checked = true;
  for (const element of document.querySelectorAll("[data-lessons]")) {
    element.hidden = !element.dataset.lessons.split(" ").includes(name);
  }
});

const showMessage = whenChanged((message, problem) => {
  show(byId("message"), message ?? problem?.words);
});

const showNotes = whenChanged((notes) => {
  show(byId("notes"), Boolean(notes) && [say("notes"), " ", html("span", { lang: "en" }, notes)]);
});

function listenToHeader() {
  byId("lessons").onchange = ({ target: { value: lesson } }) => {
    const needsCenters = lesson === "cluster" && !state.drawing.centers.length;
    update({ lesson, tool: needsCenters ? "center" : "move", selected: null, step: 1, message: null });
  };
  byId("projector").onclick = () => update({ isProjected: !state.isProjected });
  byId("language").onchange = ({ target }) => translate(target.value).then(() => update({ message: null }));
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
  const { drawing, message } = isNewTable ? fromTable(table) : (earlier ?? { drawing: builtIn("blobs") });
  const changes = { source: table?.digest, message };
  update({ drawing: earlier?.drawing ?? drawing, ...changes });
  if (earlier && isNewTable) edit(drawing, changes);
}

/** Go on by itself once a stopped server has been started again. */
function retry() {
  const { channels } = LESSONS[state.lesson];
  if (!channels.some(({ problem }) => problem?.key === "problem.no_server")) return;
  for (const channel of channels) channel.retry();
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
