// The agent's page. What it shows is all in the address after "#", so that it can be shared, and Back works.

import { TokenError, request, setToken } from "./requests.js";
import { REST_COLOUR, Strip, holds } from "./strip.js";
import { DAY, HOUR, MINUTE, SECOND, WORDS, coresText, durationText, element, localTime, rangeText } from "./text.js";

/**
 * @typedef {import("./strip.js").Range} Range
 * @typedef {import("./strip.js").Bar} Bar
 * @typedef {{services: {name: string, cpu: number}[], layers: string[], bars: Bar[], damaged: number, of_other_mode: number}} Timeline
 * @typedef {{last: string, view: Range | null, chosen: Range | null, service: string}} Place
 */

const SPANS = new Map(Object.entries({ "5m": 5 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY }));
const DEFAULT_SPAN = "1h";
const LAYER_COLOURS = 6;
const LEAST_RETRY = 2 * SECOND;
const MOST_RETRY = 30 * SECOND;
// After a failure the page waits this many times as long as the attempt took, so that retries cost the agent little.
const RETRY_FACTOR = 5;
const BAD_ORDER = "The start must be before the end.";
const SYSTEM_DARK = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} id */
const part = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const graph = () => /** @type {HTMLIFrameElement} */ (document.getElementById("graph"));
const main = /** @type {HTMLElement} */ (graph().parentElement);

/** @type {Range} What the strip spans. */
let view = { since: Date.now() - HOUR, until: Date.now() };
/** @type {Timeline} */
let timeline = { services: [], layers: [], bars: [], damaged: 0, of_other_mode: 0 };
/** The service that `timeline` was asked for. */
let timelineService = "";
let words = WORDS.cpu;
/** @type {(string | null)[]} The service that has each colour. */
const coloured = Array(LAYER_COLOURS).fill(null);
/**
 * What the graph shows, and from which run of the agent. It is null while the graph does not show the choice.
 * @type {{query: string, started: number} | null}
 */
let shown = null;
let fetching = new AbortController();
let timer = 0;

/** @param {string | null} text */
function parseRange(text) {
  const [since, until] = (/^(\d{1,13})-(\d{1,13})$/.exec(text ?? "") ?? []).slice(1).map(Number);
  return since < until ? { since, until } : null;
}

/** @returns {Place} */
function currentPlace() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const last = fields.get("last") ?? "";
  return {
    last: SPANS.has(last) ? last : "",
    view: parseRange(fields.get("view")),
    chosen: parseRange(fields.get("range")),
    service: fields.get("service") ?? "",
  };
}

/** @param {Place} place */
function hashOf(place) {
  const fields = new URLSearchParams();
  if (place.view) fields.set("view", `${place.view.since}-${place.view.until}`);
  else if (place.last) fields.set("last", place.last);
  if (place.chosen) fields.set("range", `${place.chosen.since}-${place.chosen.until}`);
  if (place.service) fields.set("service", place.service);
  return String(fields) ? `#${fields}` : "";
}

/** @param {Partial<Place>} change */
function go(change) {
  const hash = hashOf({ ...currentPlace(), ...change });
  if (hash !== location.hash) history.pushState(null, "", location.pathname + hash);
  choose();
}

/** The address has a new choice. Until its data is here, nothing may pass for that. */
function choose() {
  const place = currentPlace();
  // This takes the token out of the address, and whatever else the page does not go by.
  history.replaceState(null, "", location.pathname + hashOf(place));
  forgetGraph();
  document.body.classList.add("stale");
  showControls(place);
  strip.show(view, timeline.bars, timeline.layers.map(colourOf), place.chosen);
  void load();
}

function forgetGraph() {
  shown = null;
  main.ariaBusy = "true";
  part("summary").textContent = "Your choice is not shown yet.";
  part("notice").textContent &&= "Loading…";
  part("download").disabled = true;
}

/**
 * @param {Range} range
 * @param {string} service
 */
const queryOf = ({ since, until }, service) => `since=${since}&until=${until}&service=${encodeURIComponent(service)}`;

/**
 * @param {string} address
 * @param {AbortSignal} signal
 */
const fetchJson = async (address, signal) => (await request(address, signal)).json();

/**
 * @param {Bar[]} bars
 * @param {(bar: Bar) => number} value
 */
const sum = (bars, value) => bars.reduce((total, bar) => total + value(bar), 0);

/** @param {Bar} bar */
const cpuOf = (bar) => (timelineService ? bar.layers[0] : bar.cpu);

/** A service keeps its colour for as long as it is among the busiest. */
function assignColours() {
  const busiest = timeline.services.slice(0, LAYER_COLOURS).map(({ name }) => name);
  for (const name of busiest.filter((each) => !coloured.includes(each))) {
    coloured[coloured.findIndex((holder) => holder === null || !busiest.includes(holder))] = name;
  }
}

/** @param {string} service */
const colourOf = (service) => `var(--layer-${Math.max(coloured.indexOf(service), 0)})`;

/** @param {string} chosen */
function showServices(chosen) {
  const covered = sum(timeline.bars, (bar) => bar.covered);
  const names = new Set([...timeline.services.map(({ name }) => name), chosen].filter(Boolean).sort());
  const buttons = timeline.services.slice(0, LAYER_COLOURS).map(({ name, cpu }) => {
    const swatch = element("i", "");
    const cores = coresText(cpu / covered);
    const button = element("button", "", swatch, element("span", "name", name), element("span", "faint", cores));
    swatch.style.background = chosen && chosen !== name ? REST_COLOUR : colourOf(name);
    button.title = `${name}: ${cores} ${words.unit}s on average over the strip`;
    button.ariaPressed = String(name === chosen);
    button.addEventListener("click", () => go({ service: name === chosen ? "" : name }));
    return button;
  });
  part("legend").replaceChildren(...buttons);
  part("service").replaceChildren(new Option("All services", ""), ...[...names].map((name) => new Option(name, name)));
  part("service").value = chosen;
}

/** @param {Place} place */
function showControls(place) {
  const span = place.view ? 0 : (SPANS.get(place.last) ?? view.until - view.since);
  const { since, until } = place.view ?? { since: view.until - span, until: view.until };
  for (const button of part("spans").children) button.ariaPressed = String(SPANS.get(button.textContent ?? "") === span);
  for (const [id, time] of Object.entries({ from: since, to: until })) {
    // Setting even the same value would interrupt someone who is typing it.
    if (part(id).value.padEnd(19, ":00") !== localTime(time)) part(id).value = localTime(time);
  }
  part("zoom").disabled = !place.chosen;
  showServices(place.service);
}

/**
 * Each graph gets a new frame. With one for all, Back would restore an earlier graph from the frame's own history.
 * @param {Blob} page
 */
async function replaceFrame(page) {
  const frame = /** @type {HTMLIFrameElement} */ (graph().cloneNode());
  URL.revokeObjectURL(frame.src);
  frame.src = URL.createObjectURL(page);
  graph().replaceWith(frame);
  await new Promise((resolve) => frame.addEventListener("load", resolve));
  dressGraph();
}

/**
 * @param {Place} place
 * @param {number} started
 * @param {AbortSignal} signal
 */
async function showGraph({ chosen, service }, started, signal) {
  const bars = timeline.bars.filter((bar) => holds(chosen ?? view, bar));
  const cpu = sum(bars, cpuOf);
  const covered = sum(bars, (bar) => bar.covered);
  const range = chosen ?? (bars.length ? { since: bars[0].since, until: bars[bars.length - 1].until } : view);
  const query = queryOf(range, service);
  const amounts = `${durationText(cpu)} of ${words.time} in ${durationText(covered)}, ${coresText(cpu / covered)} ${words.unit}s on average`;
  // A link's range need not fit the bars of a later strip, and only the graph itself knows its total then.
  const fits = bars.length > 0 && bars[0].since === range.since && bars[bars.length - 1].until === range.until;
  const notice = cpu > 0 || (chosen && !fits) ? "" : explainNothing(bars, service);

  if (!notice) {
    if (shown) forgetGraph();
    await replaceFrame(await (await request(`profile?${query}`, signal)).blob());
  }
  signal.throwIfAborted();
  shown = { query, started };
  main.ariaBusy = "false";
  part("summary").replaceChildren(element("strong", "", rangeText(range)), element("span", "faint", fits ? ` · ${amounts}` : ""));
  part("notice").textContent = notice;
  part("download").disabled = Boolean(notice);
}

/**
 * @param {Bar[]} bars
 * @param {string} service
 */
function explainNothing(bars, service) {
  if (bars.length) return `${service || "Python"} ${words.none} in this range.`;
  return currentPlace().view ? "The agent has no windows from this range." : "Waiting for the agent's next window…";
}

/**
 * An hour would be mostly blank just after the agent's start, so until a span is chosen the strip shrinks to fit.
 * @param {Place} place
 * @param {number} now
 * @param {AbortSignal} signal
 */
async function fetchView(place, now, signal) {
  let range = place.view ?? { since: Math.max(now - (SPANS.get(place.last || DEFAULT_SPAN) ?? 0), 0), until: now };
  const fetchRange = () => fetchJson(`timeline?${queryOf(range, place.service)}`, signal);
  /** @type {Timeline} */
  let found = await fetchRange();
  const first = Math.min(found.bars[0]?.since ?? now, now - 10 * SECOND);
  if (!place.view && !place.last && first > range.since + MINUTE) {
    range = { since: first, until: now };
    found = await fetchRange();
  }
  return { range, found };
}

/** @param {import("./text.js").Words} chosen */
function setWords(chosen) {
  words = chosen;
  strip.unit = words.unit;
  part("strip").closest("section")?.setAttribute("aria-label", words.strip);
}

/** @param {unknown} error */
function explainFailure(error) {
  if (error instanceof TokenError) return "Paste the agent's token above. The agent names its file when it starts.";
  return error instanceof TypeError ? "The agent does not answer." : String(error);
}

/** @param {unknown} error */
function showFailure(error) {
  part("problem").textContent = explainFailure(error);
  part("token").hidden = !(error instanceof TokenError);
  if (shown) return;
  part("notice").textContent = `Your choice cannot be shown yet. The page keeps trying.\n${explainFailure(error)}`;
  main.ariaBusy = "false";
}

/** @param {{host: string, measure: string, is_failing: boolean}} status */
function showStatus(status) {
  setWords(WORDS[status.measure]);
  part("token").hidden = true;
  part("host").textContent = status.host;
  document.title = `${status.host} · krait`;
  part("problem").textContent = status.is_failing ? "New windows cannot be written to the disk." : "";
  if (timeline.damaged) part("problem").append(` Damaged files left out: ${timeline.damaged}.`);
  if (timeline.of_other_mode) part("problem").append(` Windows of another mode left out: ${timeline.of_other_mode}.`);
  if (!typedRange()) part("problem").append(` ${BAD_ORDER}`);
}

/** Brings the page up to date. A graph that shows the choice stays as it is, since someone may be reading it. */
async function load() {
  const place = currentPlace();
  const began = performance.now();
  clearTimeout(timer);
  fetching.abort();
  const { signal } = (fetching = new AbortController());
  try {
    const status = await fetchJson("status", signal);
    signal.throwIfAborted();
    if (shown && shown.started !== status.started) forgetGraph();
    const { range, found } = await fetchView(place, status.now, signal);
    signal.throwIfAborted();
    if (!strip.isDragging) {
      [view, timeline, timelineService] = [range, found, place.service];
      assignColours();
      strip.show(view, timeline.bars, timeline.layers.map(colourOf), place.chosen);
      document.body.classList.remove("stale");
      if (!shown || !document.querySelector("input:focus, select:focus, #legend :focus")) showControls(place);
      showStatus(status);
      if (!shown || part("notice").textContent) await showGraph(place, status.started, signal);
    }
    if (!place.view) timer = setTimeout(refresh, Math.max(status.interval, SECOND, (range.until - range.since) / 500));
  } catch (error) {
    if (signal.aborted) return;
    showFailure(error);
    timer = setTimeout(refresh, Math.min(Math.max(RETRY_FACTOR * (performance.now() - began), LEAST_RETRY), MOST_RETRY));
  }
}

function refresh() {
  if (document.hidden) timer = setTimeout(refresh, SECOND);
  else void load();
}

/** The viewer's own header would repeat this page's, but its button is the way to change its theme. */
function dressGraph() {
  const inside = graph().contentDocument;
  if (!inside) return;
  inside.querySelector("header")?.setAttribute("hidden", "");
  if (inside.documentElement.dataset.theme !== document.documentElement.dataset.theme) inside.getElementById("theme")?.click();
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  part("theme").ariaPressed = String(dark);
  dressGraph();
}

function typedRange() {
  const [since, until] = ["from", "to"].map((id) => new Date(part(id).value).getTime());
  return since >= 0 && since < until ? { since, until } : null;
}

function goToTyped() {
  const typed = typedRange();
  if (typed) go({ view: typed, chosen: null });
  else part("problem").textContent = BAD_ORDER;
}

/** It loads first, since an agent that was restarted may have other windows than the graph shows. */
async function download() {
  await load();
  if (!shown || part("download").disabled) return;
  try {
    const profile = await (await request(`profile?${shown.query}&format=pprof`)).blob();
    const link = Object.assign(element("a", ""), { href: URL.createObjectURL(profile), download: "krait.pb.gz" });
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    part("problem").textContent = `Nothing was downloaded. ${explainFailure(error)}`;
  }
}

function zoom() {
  const { chosen } = currentPlace();
  if (chosen) go({ view: chosen, chosen: null });
}

/** @param {Bar | null} bar */
function showReading(bar) {
  part("reading").textContent = bar ? `${rangeText(bar)} · ${coresText(cpuOf(bar) / bar.covered)} ${words.unit}s` : "Drag to choose a range";
}

const strip = new Strip(part("strip"), { choose: (chosen) => go({ chosen }), zoom, point: showReading });

for (const last of SPANS.keys()) {
  const button = element("button", "", last);
  button.addEventListener("click", () => go({ last, view: null, chosen: null }));
  part("spans").append(button);
}
for (const id of ["from", "to"]) part(id).addEventListener("change", goToTyped);
part("service").addEventListener("change", () => go({ service: part("service").value }));
part("zoom").addEventListener("click", zoom);
part("whole").addEventListener("click", () => go({ chosen: null }));
part("theme").addEventListener("click", () => setTheme(part("theme").ariaPressed !== "true"));
SYSTEM_DARK.addEventListener("change", () => setTheme(SYSTEM_DARK.matches));
part("download").addEventListener("click", () => void download());
part("token").addEventListener("change", () => {
  setToken(part("token").value.trim());
  void load();
});
addEventListener("popstate", choose);

setTheme(SYSTEM_DARK.matches);
showReading(null);
choose();
