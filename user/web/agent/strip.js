// The strip chart of CPU by time, in which the user selects a range with the pointer or the keyboard.

import { DAY, HOUR, MINUTE, SECOND, dayText, localTime, zoneOffset } from "./text.js";

/**
 * @typedef {{since: number, until: number}} Range
 * @typedef {Range & {covered: number, cpu: number, layers: number[]}} Bar
 * @typedef {{select: (range: Range | null) => void, zoom: () => void, hover: (bar: Bar | null) => void}} Listener
 */

const AXIS_HEIGHT = 18;
const HEADROOM = 18;
const LABEL_WIDTH = 90;
const TICK_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);

export const REST_COLOUR = "var(--layer-rest)";

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(string | Node)[]} children
 */
function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * The largest of 1, 2 and 5 times a power of ten that is not above the value.
 * @param {number} value
 */
function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Number((([5, 2].find((digit) => digit * power <= value) ?? 1) * power).toPrecision(1));
}

/**
 * @param {Range} range
 * @param {Bar} bar
 */
export const contains = (range, bar) => bar.since >= range.since && bar.since < range.until;

export class Strip {
  unit = "core";
  #box;
  #plot;
  #listener;
  /** @type {Range} */
  #view = { since: 0, until: 1 };
  /** @type {Bar[]} */
  #bars = [];
  /** @type {string[]} */
  #colours = [];
  /** @type {Range | null} */
  #selection = null;
  /** @type {number | null} The time at which a drag began. */
  #anchor = null;
  #hovered = svg("rect", { class: "hovered" });

  /**
   * @param {HTMLElement} box
   * @param {Listener} listener
   */
  constructor(box, listener) {
    this.#box = box;
    this.#plot = box.children[0];
    this.#listener = listener;
    new ResizeObserver(() => this.#draw()).observe(box);
    box.addEventListener("pointerdown", (event) => this.#press(event));
    box.addEventListener("pointermove", (event) => this.#move(event));
    box.addEventListener("pointerup", () => this.#release());
    box.addEventListener("pointercancel", () => this.#release());
    box.addEventListener("pointerleave", () => this.#hover(null));
    box.addEventListener("keydown", (event) => this.#onKey(event));
  }

  get isDragging() {
    return this.#anchor !== null;
  }

  /**
   * @param {Range} view
   * @param {Bar[]} bars
   * @param {string[]} colours Of the layers.
   * @param {Range | null} selection
   */
  show(view, bars, colours, selection) {
    [this.#view, this.#bars, this.#colours, this.#selection] = [view, bars, colours, selection];
    this.#hover(null);
    this.#draw();
  }

  /** @param {number} time */
  #x(time) {
    const { since, until } = this.#view;
    return Math.min(Math.max((time - since) / (until - since), 0), 1) * this.#box.clientWidth;
  }

  get #floor() {
    return this.#box.clientHeight - AXIS_HEIGHT;
  }

  /** @param {Range} range */
  #column({ since, until }) {
    const x = Math.round(this.#x(since));
    return { x, width: Math.max(Math.round(this.#x(until)) - x, 1), y: 0.5, height: this.#floor };
  }

  /**
   * @param {Bar} bar
   * @param {number} scale Pixels per core.
   */
  #drawBar(bar, scale) {
    const { x, width } = this.#column(bar);
    const parts = [...bar.layers, bar.cpu - bar.layers.reduce((sum, cpu) => sum + cpu, 0)];
    const group = svg("g", { class: this.#selection && !contains(this.#selection, bar) ? "bar outside" : "bar" });
    // The baseline distinguishes an idle host from a time at which no agent ran.
    const across = { x, width: width > 8 ? width - 1 : width };
    let y = this.#floor;
    group.append(svg("rect", { ...across, y: y - 2, height: 2, fill: REST_COLOUR }));
    parts.forEach((cpu, layer) => {
      const height = (cpu / bar.covered) * scale;
      if (!(height > 0.01)) return;
      y -= height;
      group.append(svg("rect", { ...across, y, height, fill: this.#colours[layer] ?? REST_COLOUR }));
    });
    return group;
  }

  *#drawTimes() {
    const { since, until } = this.#view;
    const width = this.#box.clientWidth;
    const minStep = ((until - since) * LABEL_WIDTH) / Math.max(width, LABEL_WIDTH);
    const step = TICK_STEPS.find((each) => each >= minStep) ?? Math.ceil(minStep / DAY) * DAY;
    const offset = zoneOffset(since);
    for (let time = Math.ceil((since - offset) / step) * step + offset; time < until; time += step) {
      const x = Math.round(this.#x(time));
      const clock = localTime(time).slice(11, step < MINUTE ? 19 : 16);
      const label = step >= DAY || clock === "00:00" ? dayText(time + HOUR) : clock;
      yield svg("rect", { class: "grid", x, width: 1, y: 1, height: this.#floor + 3 });
      if (x > 26 && x < width - 26) yield svg("text", { x, y: this.#floor + 15, "text-anchor": "middle" }, label);
    }
  }

  #draw() {
    const width = this.#box.clientWidth;
    if (!width) return;
    const peak = Math.max(0.1, ...this.#bars.map((bar) => bar.cpu / bar.covered || 0));
    const scale = (this.#floor - HEADROOM) / peak;
    const mark = roundDown(peak);
    const markY = Math.round(this.#floor - mark * scale);
    this.#plot.replaceChildren(
      svg("rect", { class: "ground", x: 0.5, y: 0.5, width: width - 1, height: this.#floor, rx: 4 }),
      ...this.#drawTimes(),
      svg("rect", { class: "grid", x: 1, width: width - 2, y: markY, height: 1 }),
      ...this.#bars.map((bar) => this.#drawBar(bar, scale)),
      ...(this.#selection ? [svg("rect", { class: "selection", ...this.#column(this.#selection), rx: 2 })] : []),
      this.#hovered,
      svg("text", { class: "scale", x: 6, y: markY - 3 }, `${mark} ${this.unit}${mark === 1 ? "" : "s"}`),
    );
  }

  /** @param {PointerEvent} event */
  #timeAt(event) {
    const { left, width } = this.#box.getBoundingClientRect();
    return this.#view.since + ((event.clientX - left) / width) * (this.#view.until - this.#view.since);
  }

  /**
   * The bars that lie between two times, in either order, or within half a pixel.
   * @param {number} a
   * @param {number} b
   */
  #between(a, b) {
    const tolerance = (this.#view.until - this.#view.since) / this.#box.clientWidth / 2;
    return this.#bars.filter((bar) => bar.until + tolerance >= Math.min(a, b) && bar.since <= Math.max(a, b));
  }

  /** @param {Bar[]} bars */
  #selectBars(bars) {
    this.#selection = bars.length ? { since: bars[0].since, until: bars[bars.length - 1].until } : null;
    this.#draw();
  }

  /** @param {Bar | null} bar */
  #hover(bar) {
    const hovered = svg("rect", { class: "hovered", ...(bar ? this.#column(bar) : {}) });
    this.#hovered.replaceWith(hovered);
    this.#hovered = hovered;
    this.#listener.hover(bar);
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button !== 0) return;
    this.#box.setPointerCapture(event.pointerId);
    this.#anchor = this.#timeAt(event);
    this.#move(event);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const time = this.#timeAt(event);
    if (this.#anchor !== null) this.#selectBars(this.#between(this.#anchor, time));
    this.#hover(this.#between(time, time).at(-1) ?? null);
  }

  #release() {
    if (this.#anchor === null) return;
    this.#anchor = null;
    this.#listener.select(this.#selection);
  }

  /**
   * Selects the bar next to the selected ones, or extends the selection to it.
   * @param {boolean} back
   * @param {boolean} extend
   */
  #step(back, extend) {
    const selection = this.#selection;
    const selected = this.#bars.filter((bar) => selection && contains(selection, bar));
    const edge = selected.at(back ? 0 : -1);
    const next = edge ? this.#bars[this.#bars.indexOf(edge) + (back ? -1 : 1)] : this.#bars.at(back ? -1 : 0);
    if (!next) return;
    this.#selectBars(!extend ? [next] : back ? [next, ...selected] : [...selected, next]);
    this.#listener.select(this.#selection);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "ArrowLeft" || event.key === "ArrowRight") this.#step(event.key === "ArrowLeft", event.shiftKey);
    else if (event.key === "Enter") this.#listener.zoom();
    else if (event.key === "Escape") this.#listener.select(null);
    else return;
    event.preventDefault();
  }
}
