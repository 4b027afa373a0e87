// Making elements. Text only ever becomes a text node, so no label can be read as markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Children may be nested in lists. Those that are `null` or `false` are left out. */
export function show(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(isPresent));
}

/** Give a menu its options, as [value, text] pairs, and keep its choice if that is among them. */
export function offer(menu, options, choice = menu.value) {
  show(
    menu,
    options.map(([value, text]) => html("option", { value, selected: `${value}` === choice }, text)),
  );
}

/** Unlike `disabled`, this leaves a button the keyboard's focus. */
export function setEnabled(button, isEnabled) {
  button.ariaDisabled = `${!isEnabled}`;
}

/** A function that calls `draw` only when some argument differs from the last call's. */
export function whenChanged(draw) {
  let last = null;
  return (...inputs) => {
    if (last === null || inputs.some((input, at) => input !== last[at])) draw(...inputs);
    last = inputs;
  };
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value);
  }
  show(element, children);
  return element;
}
