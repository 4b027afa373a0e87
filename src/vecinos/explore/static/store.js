// The page's state, with the history of its drawing.

const MOST_UNDONE = 200;
const FEW_POINTS = 100;
const STORAGE_KEY = "vecinos";

export const state = {
  start: null, // the server's choices, limits and built-in sets
  drawing: null,
  past: [],
  future: [],
  source: null, // the digest of the last table that came from the command line
  lesson: "classify",
  tool: "move",
  label: 0, // the class that the tools give
  selected: null,
  step: 1,
  isDragging: false,
  isProjected: false,
  message: null, // about the last thing that the user did
};

const listeners = [];
let lastGesture = null;

export const onChange = (listener) => listeners.push(listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  const { drawing, selected } = state;
  if (selected && selected.at >= drawing[selected.list].length) state.selected = null;
  if (state.label >= drawing.classes.length) state.label = 0;
  for (const listener of listeners) listener();
}

/** Among many points, long tables and the scores wait for the end of a drag, to keep it quick. */
export const isHurried = () => state.isDragging && state.drawing.points.length > FEW_POINTS;

/** Replace the drawing. Edits in a row with the same `gesture` are undone together. */
export function edit(drawing, changes = {}, gesture = null) {
  const continues = gesture !== null && gesture === lastGesture;
  const past = continues ? state.past : [...state.past, state.drawing].slice(-MOST_UNDONE);
  lastGesture = gesture;
  update({ drawing, past, future: [], message: null, ...changes });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

function travel(from, to) {
  if (!state[from].length) return;
  lastGesture = null;
  update({
    drawing: state[from].at(-1),
    [from]: state[from].slice(0, -1),
    [to]: [...state[to], state.drawing],
    message: null,
  });
}

/** The tab keeps its drawing through a reload. */
export function remember() {
  sessionStorage.setItem(
    STORAGE_KEY,
    JSON.stringify({ drawing: state.drawing, source: state.source }),
  );
}

export const remembered = () => JSON.parse(sessionStorage.getItem(STORAGE_KEY));
