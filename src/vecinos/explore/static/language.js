// The page's words and numbers, in English or Spanish.

let words = {};
let formats = {};

export const currentLanguage = () => document.documentElement.lang;

export async function setLanguage(language) {
  words = await (await fetch(`static/languages/${language}.json`)).json();
  const format = (options) => new Intl.NumberFormat(language, options);
  formats = {
    small: format({ maximumSignificantDigits: 4 }),
    large: format({ maximumFractionDigits: 1 }),
    exact: format({ maximumSignificantDigits: 12 }),
    extreme: format({ notation: "scientific" }),
    percent: format({ style: "percent", maximumFractionDigits: 1 }),
  };
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = say(element.dataset.text);
  }
  for (const element of document.querySelectorAll("[data-label]")) {
    element.ariaLabel = say(element.dataset.label);
  }
}

/** The text of a key, with each {name} filled in. A key with no text is shown by its last part. */
export function say(key, values = {}) {
  const text = words[key] ?? key.split(".").at(-1);
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** A result, to four digits. JSON has no infinity, so the server spells it out. */
export function number(value) {
  if (value === "Infinity") return "∞";
  return formatted(value, Math.abs(value) < 1000 ? formats.small : formats.large);
}

export const coordinate = (value) => formatted(value, formats.exact);

export const percent = (share) => formats.percent.format(share);

function formatted(value, usual) {
  const size = Math.abs(value);
  const isExtreme = size >= 1e10 || (size > 0 && size < 1e-5);
  return (isExtreme ? formats.extreme : usual).format(value + 0).replace("-", "−");
}
