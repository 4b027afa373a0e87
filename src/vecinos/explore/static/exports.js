// Taking things away: files to download, and the Python that gives the same result.

import { byId, html, svg } from "./dom.js";
import { say } from "./language.js";
import { text } from "./plane/figure.js";
import { INK, NO_CLASS, hatching, swatch } from "./plane/marks.js";
import { request } from "./server.js";
import { state, update } from "./store.js";

const PNG_DETAIL = 2; // pixels for each one of the page
const [KEY_WIDTH, KEY_HEIGHT] = [170, 32];
const LONGEST_NAME = 16;

/** `currentQuestion` gives the question of the lesson that is showing. */
export function listenToExports(currentQuestion) {
  const ask = (path) => {
    const columns = [...state.drawing.axes, say("column.label")];
    return request(path, JSON.stringify({ ...currentQuestion(), columns }));
  };
  byId("open-downloads").onclick = () => byId("downloads").showModal();
  for (const button of byId("downloads").querySelectorAll("[value]")) {
    const fromServer = async () => (await ask(`download/${button.value}`)).blob();
    const make =
      { "figure.svg": figureAsSvg, "figure.png": figureAsPng }[button.value] ?? fromServer;
    button.onclick = reporting(async () => save(await make(), button.value));
  }
  byId("open-python").onclick = reporting(async () => {
    byId("code").textContent = (await (await ask("python")).json()).code;
    byId("copied").textContent = "";
    byId("python").showModal();
    byId("code").scrollTop = byId("code").scrollHeight; // the model is under the data
  });
  byId("copy").onclick = copyCode;
}

const reporting = (action) => () =>
  action().catch((problem) => {
    byId("downloads").close();
    update({ message: problem.words ?? say("problem.bug") });
  });

async function copyCode() {
  try {
    await navigator.clipboard.writeText(byId("code").textContent);
    byId("copied").textContent = say("python.copied");
  } catch {
    getSelection().selectAllChildren(byId("code"));
    byId("copied").textContent = say("python.selected");
  }
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: `vecinos-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The figure as it is on the page, over a legend. */
function figureAsSvg() {
  const { clientWidth: width, clientHeight } = byId("plane");
  const across = Math.max(1, Math.floor(width / KEY_WIDTH));
  const keys = legend().map(([code, name], at) => {
    const corner = [
      8 + (at % across) * KEY_WIDTH,
      clientHeight + 4 + Math.floor(at / across) * KEY_HEIGHT,
    ];
    const label = text([32, 12], name, { "text-anchor": "start", fill: INK, "font-size": 14 });
    return svg("g", { transform: `translate(${corner})` }, swatch(code), label);
  });
  const height = clientHeight + Math.ceil(keys.length / across) * KEY_HEIGHT;
  const figure = byId("figure").cloneNode(true);
  figure.querySelector("#selection")?.remove();
  const whole = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": "sans-serif" },
    svg("rect", { width, height, fill: "white" }),
    svg("g", { "font-size": figure.getAttribute("font-size") }, [...figure.children]),
    keys,
  );
  // XML cannot hold these characters, even escaped.
  const xml = new XMLSerializer()
    .serializeToString(whole)
    .replace(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
  return new Blob([xml], { type: "image/svg+xml" });
}

function legend() {
  const { lesson, drawing } = state;
  if (lesson === "cluster")
    return drawing.centers.map((_, at) => [at, `${say("column.cluster")} ${at}`]);
  const short = (name) =>
    name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name;
  const keys = drawing.classes.map((name, code) => [code, short(name)]);
  const hasRejections = byId("regions").querySelector(`[fill="${hatching(NO_CLASS)}"]`);
  return hasRejections ? [...keys, [NO_CLASS, say("rejected")]] : keys;
}

async function figureAsPng() {
  const image = html("img", { src: URL.createObjectURL(figureAsSvg()) });
  await image.decode();
  const canvas = html("canvas", {
    width: PNG_DETAIL * image.width,
    height: PNG_DETAIL * image.height,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
