/// <reference path="../common.js" />
// The agent's page. All of its state is in the URL's fragment, so that links can be shared and Back works.

import { TokenError, request, setToken } from "./requests.js";
import { REST_COLOUR, Strip, contains } from "./strip.js";
import { DAY, HOUR, MINUTE, SECOND, coresText, durationText, localTime, rangeText } from "./text.js";

/**
 * @typedef {import("./strip.js").Range} Range
 * @typedef {import("./strip.js").Bar} Bar
 * @typedef {{services: {name: string, cpu: number}[], layers: string[], bars: Bar[], damaged: number, of_other_mode: number}} Timeline
 * @typedef {{last: string, view: Range | null, selection: Range | null, service: string}} State
 */

const SPANS = new Map(Object.entries({ "5m": 5 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY }));
const DEFAULT_SPAN = "1h";
const LAYER_COLOURS = 6;
const MIN_RETRY = 2 * SECOND;
const MAX_RETRY = 30 * SECOND;
// After a failure the page waits this many times as long as the attempt took, so that retries cost the agent little.
const RETRY_FACTOR = 5;
const BAD_ORDER = "The start must be before the end.";

const graph = () => /** @type {HTMLIFrameElement} */ (document.getElementById("graph"));
const main = /** @type {HTMLElement} */ (graph().parentElement);

/** @type {Range} What the strip spans. */
let view = { since: Date.now() - HOUR, until: Date.now() };
/** @type {Timeline} */
let timeline = { services: [], layers: [], bars: [], damaged: 0, of_other_mode: 0 };
/** The service that `timeline` was asked for. */
let timelineService = "";
/** What the agent's sample type is called, and the unit of its amount divided by the elapsed time. */
let words = { amount: "CPU", rate_unit: "cores" };
/** @type {(string | null)[]} The service that has each colour. */
const coloured = Array(LAYER_COLOURS).fill(null);
/**
 * What the graph shows, and from which run of the agent. It is null while the graph does not match the URL.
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

/** @returns {State} */
function currentState() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const last = fields.get("last") ?? "";
  return {
    last: SPANS.has(last) ? last : "",
    view: parseRange(fields.get("view")),
    selection: parseRange(fields.get("range")),
    service: fields.get("service") ?? "",
  };
}

/** @param {State} state */
function hashOf(state) {
  const fields = new URLSearchParams();
  if (state.view) fields.set("view", `${state.view.since}-${state.view.until}`);
  else if (state.last) fields.set("last", state.last);
  if (state.selection) fields.set("range", `${state.selection.since}-${state.selection.until}`);
  if (state.service) fields.set("service", state.service);
  return String(fields) ? `#${fields}` : "";
}

/** @param {Partial<State>} change */
function go(change) {
  const hash = hashOf({ ...currentState(), ...change });
  if (hash !== location.hash) history.pushState(null, "", location.pathname + hash);
  onNavigate();
}

/** Follows a change of the URL. The old data is marked as stale until the new data has arrived. */
function onNavigate() {
  const state = currentState();
  // This removes the token from the URL, and any field that the page does not use.
  history.replaceState(null, "", location.pathname + hashOf(state));
  invalidateGraph();
  document.body.classList.add("stale");
  showControls(state);
  strip.show(view, timeline.bars, timeline.layers.map(colourOf), state.selection);
  void load();
}

function invalidateGraph() {
  shown = null;
  main.ariaBusy = "true";
  byId("summary").textContent = "Your choice is not shown yet.";
  byId("notice").textContent &&= "Loading…";
  byId("download").disabled = true;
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

/** @param {string} selected */
function showServices(selected) {
  const covered = sum(timeline.bars, (bar) => bar.covered);
  const names = new Set([...timeline.services.map(({ name }) => name), selected].filter(Boolean).sort());
  const buttons = timeline.services.slice(0, LAYER_COLOURS).map(({ name, cpu }) => {
    const swatch = element("i", "");
    const cores = coresText(cpu / covered);
    const button = element("button", "", swatch, element("span", "name", name), element("span", "faint", cores));
    swatch.style.background = selected && selected !== name ? REST_COLOUR : colourOf(name);
    button.title = `${name}: ${cores} ${words.rate_unit} on average over the strip`;
    button.ariaPressed = String(name === selected);
    button.addEventListener("click", () => go({ service: name === selected ? "" : name }));
    return button;
  });
  byId("legend").replaceChildren(...buttons);
  byId("service").replaceChildren(new Option("All services", ""), ...[...names].map((name) => new Option(name, name)));
  byId("service").value = selected;
}

/** @param {State} state */
function showControls(state) {
  const span = state.view ? 0 : (SPANS.get(state.last) ?? view.until - view.since);
  const { since, until } = state.view ?? { since: view.until - span, until: view.until };
  for (const button of byId("spans").children) button.ariaPressed = String(SPANS.get(button.textContent ?? "") === span);
  for (const [id, time] of Object.entries({ from: since, to: until })) {
    // Setting even the same value would interrupt someone who is typing it.
    if (byId(id).value.padEnd(19, ":00") !== localTime(time)) byId(id).value = localTime(time);
  }
  byId("zoom").disabled = !state.selection;
  showServices(state.service);
}

/**
 * Each graph gets a new frame. If the frame were reused, Back would restore an earlier graph from the frame's own history.
 * @param {Blob} page
 */
async function replaceFrame(page) {
  const frame = /** @type {HTMLIFrameElement} */ (graph().cloneNode());
  URL.revokeObjectURL(frame.src);
  frame.src = URL.createObjectURL(page);
  graph().replaceWith(frame);
  await new Promise((resolve) => frame.addEventListener("load", resolve));
  styleGraph();
}

/**
 * @param {State} state
 * @param {number} started
 * @param {AbortSignal} signal
 */
async function showGraph({ selection, service }, started, signal) {
  const bars = timeline.bars.filter((bar) => contains(selection ?? view, bar));
  const cpu = sum(bars, cpuOf);
  const covered = sum(bars, (bar) => bar.covered);
  const range = selection ?? (bars.length ? { since: bars[0].since, until: bars[bars.length - 1].until } : view);
  const query = queryOf(range, service);
  const amounts = `${durationText(cpu)} of ${words.amount} in ${durationText(covered)}, ${coresText(cpu / covered)} ${words.rate_unit} on average`;
  // The range in a shared link may not line up with the current bars, and then their sum is not the graph's total.
  const fits = bars.length > 0 && bars[0].since === range.since && bars[bars.length - 1].until === range.until;
  const notice = cpu > 0 || (selection && !fits) ? "" : explainEmpty(bars, service);

  if (!notice) {
    if (shown) invalidateGraph();
    await replaceFrame(await (await request(`profile?${query}`, signal)).blob());
  }
  signal.throwIfAborted();
  shown = { query, started };
  main.ariaBusy = "false";
  byId("summary").replaceChildren(element("strong", "", rangeText(range)), element("span", "faint", fits ? ` · ${amounts}` : ""));
  byId("notice").textContent = notice;
  byId("download").disabled = Boolean(notice);
}

/**
 * @param {Bar[]} bars
 * @param {string} service
 */
function explainEmpty(bars, service) {
  if (bars.length) return `No ${words.amount} was recorded for ${service || "Python"} in this range.`;
  return currentState().view ? "The agent has no windows from this range." : "Waiting for the agent's next window…";
}

/**
 * Just after the agent's start an hour would be mostly blank, so the strip shrinks to fit until the user picks a span.
 * @param {State} state
 * @param {number} now
 * @param {AbortSignal} signal
 */
async function fetchView(state, now, signal) {
  let range = state.view ?? { since: Math.max(now - (SPANS.get(state.last || DEFAULT_SPAN) ?? 0), 0), until: now };
  const fetchRange = () => fetchJson(`timeline?${queryOf(range, state.service)}`, signal);
  /** @type {Timeline} */
  let found = await fetchRange();
  const first = Math.min(found.bars[0]?.since ?? now, now - 10 * SECOND);
  if (!state.view && !state.last && first > range.since + MINUTE) {
    range = { since: first, until: now };
    found = await fetchRange();
  }
  return { range, found };
}

/** @param {unknown} error */
function explainFailure(error) {
  if (error instanceof TokenError) return "Paste the agent's token above. The agent names its file when it starts.";
  return error instanceof TypeError ? "The agent does not answer." : String(error);
}

/** @param {unknown} error */
function showFailure(error) {
  byId("problem").textContent = explainFailure(error);
  byId("token").hidden = !(error instanceof TokenError);
  if (shown) return;
  byId("notice").textContent = `Your choice cannot be shown yet. The page keeps trying.\n${explainFailure(error)}`;
  main.ariaBusy = "false";
}

/** @param {{host: string, words: typeof words, is_failing: boolean}} status */
function showStatus(status) {
  words = status.words;
  strip.unit = words.rate_unit.replace(/s$/, "");
  byId("strip").closest("section")?.setAttribute("aria-label", `${words.amount} by time`);
  byId("token").hidden = true;
  byId("host").textContent = status.host;
  document.title = `${status.host} · krait`;
  byId("problem").textContent = status.is_failing ? "New windows cannot be written to the disk." : "";
  if (timeline.damaged) byId("problem").append(` Damaged files left out: ${timeline.damaged}.`);
  if (timeline.of_other_mode) byId("problem").append(` Windows of another mode left out: ${timeline.of_other_mode}.`);
  if (!typedRange()) byId("problem").append(` ${BAD_ORDER}`);
}

/** Refreshes the page. A graph that matches the URL is not reloaded, since someone may be reading it. */
async function load() {
  const state = currentState();
  const began = performance.now();
  clearTimeout(timer);
  fetching.abort();
  const { signal } = (fetching = new AbortController());
  try {
    const status = await fetchJson("status", signal);
    signal.throwIfAborted();
    if (shown && shown.started !== status.started) invalidateGraph();
    const { range, found } = await fetchView(state, status.now, signal);
    signal.throwIfAborted();
    if (!strip.isDragging) {
      [view, timeline, timelineService] = [range, found, state.service];
      assignColours();
      strip.show(view, timeline.bars, timeline.layers.map(colourOf), state.selection);
      document.body.classList.remove("stale");
      if (!shown || !document.querySelector("input:focus, select:focus, #legend :focus")) showControls(state);
      showStatus(status);
      if (!shown || byId("notice").textContent) await showGraph(state, status.started, signal);
    }
    if (!state.view) timer = setTimeout(refresh, Math.max(status.interval, SECOND, (range.until - range.since) / 500));
  } catch (error) {
    if (signal.aborted) return;
    showFailure(error);
    timer = setTimeout(refresh, Math.min(Math.max(RETRY_FACTOR * (performance.now() - began), MIN_RETRY), MAX_RETRY));
  }
}

function refresh() {
  if (document.hidden) timer = setTimeout(refresh, SECOND);
  else void load();
}

/** Hides the viewer's header, which would repeat this page's, and sets the viewer's theme through its own button. */
function styleGraph() {
  const inside = graph().contentDocument;
  if (!inside) return;
  inside.querySelector("header")?.setAttribute("hidden", "");
  if (inside.documentElement.dataset.theme !== currentTheme()) inside.getElementById("theme")?.click();
}

function typedRange() {
  const [since, until] = ["from", "to"].map((id) => new Date(byId(id).value).getTime());
  return since >= 0 && since < until ? { since, until } : null;
}

function goToTyped() {
  const typed = typedRange();
  if (typed) go({ view: typed, selection: null });
  else byId("problem").textContent = BAD_ORDER;
}

/** Refreshes first, since a restarted agent may have other windows than those that the graph shows. */
async function download() {
  await load();
  if (!shown || byId("download").disabled) return;
  try {
    const profile = await (await request(`profile?${shown.query}&format=pprof`)).blob();
    const link = Object.assign(element("a", ""), { href: URL.createObjectURL(profile), download: "krait.pb.gz" });
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    byId("problem").textContent = `Nothing was downloaded. ${explainFailure(error)}`;
  }
}

function zoom() {
  const { selection } = currentState();
  if (selection) go({ view: selection, selection: null });
}

/** @param {Bar | null} bar */
function showReading(bar) {
  byId("reading").textContent = bar ? `${rangeText(bar)} · ${coresText(cpuOf(bar) / bar.covered)} ${words.rate_unit}` : "Drag to choose a range";
}

const strip = new Strip(byId("strip"), { select: (selection) => go({ selection }), zoom, hover: showReading });

for (const last of SPANS.keys()) {
  const button = element("button", "", last);
  button.addEventListener("click", () => go({ last, view: null, selection: null }));
  byId("spans").append(button);
}
for (const id of ["from", "to"]) byId(id).addEventListener("change", goToTyped);
byId("service").addEventListener("change", () => go({ service: byId("service").value }));
byId("zoom").addEventListener("click", zoom);
byId("whole").addEventListener("click", () => go({ selection: null }));
byId("download").addEventListener("click", () => void download());
byId("token").addEventListener("change", () => {
  setToken(byId("token").value.trim());
  void load();
});
addEventListener("popstate", onNavigate);

watchTheme(styleGraph);
showReading(null);
onNavigate();
