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

/**
 * As `show`, but it changes the elements that are there, so the browser lays out and paints only
 * what differs. That keeps a drag quick. It is not for controls, nor for elements with listeners.
 */
export function redraw(parent, ...children) {
  const wanted = parent.cloneNode(false);
  show(wanted, children);
  patch(parent, wanted);
}

function patch(element, wanted) {
  for (const name of new Set([...element.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (value === null) element.removeAttribute(name);
    else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
  }
  const [olds, news] = [[...element.childNodes], [...wanted.childNodes]];
  news.forEach((child, at) => {
    const old = olds[at];
    if (!old) element.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.tagName && old.tagName === child.tagName) patch(old, child);
    else old.replaceWith(child);
  });
  for (const old of olds.slice(news.length)) old.remove();
}

/** Give a menu its options, as [value, text] pairs, and keep its choice if that is among them. */
export function offer(menu, options, choice = menu.value) {
  show(
    menu,
    options.map(([value, text]) =>
      html("option", { value, selected: `${value}` === choice }, text),
    ),
  );
}

/** Unlike `disabled`, this leaves a button the keyboard's focus. */
export function setEnabled(button, isEnabled) {
  button.ariaDisabled = `${!isEnabled}`;
}

/** A function that calls `make` again only when some argument differs from the last call's. */
export function whenChanged(make) {
  let last = null;
  let result;
  return (...inputs) => {
    if (last === null || inputs.some((input, at) => input !== last[at])) result = make(...inputs);
    last = inputs;
    return result;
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
