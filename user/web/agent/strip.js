/// <reference path="../common.js" />
// The strip chart of CPU by time, in which the user selects a range with the mouse, a finger or the keyboard.

import { MIN_MARK_WIDTH, Plot } from "./plot.js";
import { durationText, rangeText, rateText } from "./text.js";
import { hull, intersection, lengthOf, overlap } from "./timeline.js";

/**
 * @typedef {import("./plot.js").Chart} Chart
 * @typedef {import("./timeline.js").Bar} Bar
 * @typedef {import("./timeline.js").Range} Range
 * @typedef {{select: (range: Range | null, run?: string) => void, zoom: () => void}} Listener
 */

// A finger must move this many pixels before it is clear whether it selects or scrolls.
const TOUCH_SLOP = 8;

export class Strip {
  #box = byId("strip");
  #plot = new Plot(this.#box, byId("plot"));
  #listener;
  /** @type {Chart | null} */
  #chart = null;
  /** @type {Range | null} */
  #selection = null;
  /** @type {Range | null} What the flame graph shows. */
  #graphed = null;
  /** @type {Range | null} */
  #hovered = null;
  /** @type {{x: number, y: number, time: number, isSelecting: boolean, range: Range | null} | null} */
  #drag = null;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    new ResizeObserver(() => this.#draw()).observe(this.#box);
    this.#box.addEventListener("pointerdown", (event) => this.#press(event));
    this.#box.addEventListener("pointermove", (event) => this.#move(event));
    this.#box.addEventListener("pointerup", (event) => this.#release(event));
    // The browser cancels a pointer when it begins to scroll or to zoom.
    this.#box.addEventListener("pointercancel", () => this.#cancel());
    this.#box.addEventListener("pointerleave", () => this.#hover(null));
    this.#box.addEventListener("keydown", (event) => this.#onKey(event));
  }

  get isDragging() {
    return this.#drag !== null;
  }

  /** @param {Chart} chart */
  show(chart) {
    this.#chart = chart;
    this.#draw();
  }

  /**
   * @param {Range | null} selection
   * @param {Range | null} graphed
   */
  select(selection, graphed) {
    [this.#selection, this.#graphed] = [selection, graphed];
    this.#mark();
  }

  #draw() {
    if (this.#chart) this.#plot.draw(this.#chart);
    this.#hover(null);
  }

  #mark() {
    const selection = this.#drag?.isSelecting ? this.#drag.range : this.#selection;
    if (this.#chart) this.#plot.mark(selection, selection ?? this.#graphed, this.#hovered);
  }

  /** @param {PointerEvent} event */
  #timeAt(event) {
    return this.#plot.timeAt(event.clientX - this.#box.getBoundingClientRect().left);
  }

  /**
   * The bars that lie between two times, in either order, or within half a pixel.
   * @param {number} a
   * @param {number} b
   */
  #barsBetween(a, b) {
    const tolerance = this.#plot.timeAt(0.5) - this.#plot.timeAt(0);
    return this.#chart?.timeline.bars.filter((bar) => bar.until + tolerance >= Math.min(a, b) && bar.since <= Math.max(a, b)) ?? [];
  }

  /**
   * The gap that is drawn at this time, which for a short gap is more than it lasted.
   * @param {number} time
   */
  #gapAt(time) {
    const x = this.#plot.x(time);
    return this.#chart?.timeline.gaps.find((gap) => {
      const [left, right] = [this.#plot.x(gap.since), this.#plot.x(gap.until)];
      return Math.abs(x - (left + right) / 2) <= Math.max(right - left, MIN_MARK_WIDTH) / 2;
    });
  }

  /**
   * What a drag between two times selects: a gap if it stays in one, and otherwise whole bars.
   * @param {number} a
   * @param {number} b
   */
  #rangeBetween(a, b) {
    const gap = this.#gapAt(a);
    if (this.#chart && gap && gap === this.#gapAt(b)) return intersection(gap, this.#chart.timeline.range);
    const bars = this.#barsBetween(a, b);
    return bars.length ? hull(bars) : null;
  }

  /** @param {number | null} time */
  #hover(time) {
    const gap = time === null ? undefined : this.#gapAt(time);
    const bar = time === null ? undefined : this.#barsBetween(time, time).at(-1);
    this.#hovered = gap ?? bar ?? null;
    if (gap) byId("reading").textContent = `${rangeText(gap)} · no windows for ${durationText(lengthOf(gap))}`;
    else byId("reading").textContent = bar && this.#chart ? describe(bar, this.#chart) : "Drag to choose a range";
    this.#mark();
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button !== 0 || !event.isPrimary || !this.#chart) return;
    const isMouse = event.pointerType === "mouse";
    // A finger's pointer is captured without asking.
    if (event.pointerType !== "touch") this.#box.setPointerCapture(event.pointerId);
    this.#drag = { x: event.clientX, y: event.clientY, time: this.#timeAt(event), isSelecting: isMouse, range: null };
    this.#move(event);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    if (!event.isPrimary) return;
    const drag = this.#drag;
    const time = this.#timeAt(event);
    if (drag && !drag.isSelecting) {
      const [across, down] = [Math.abs(event.clientX - drag.x), Math.abs(event.clientY - drag.y)];
      if (down > TOUCH_SLOP && down >= across) this.#drag = null;
      else drag.isSelecting = across > TOUCH_SLOP;
    }
    if (drag) drag.range = this.#rangeBetween(drag.time, drag.isSelecting ? time : drag.time);
    this.#hover(event.pointerType === "touch" ? null : time);
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const drag = this.#drag;
    if (!drag || !event.isPrimary) return;
    this.#drag = null;
    this.#listener.select(drag.range);
  }

  #cancel() {
    this.#drag = null;
    this.#mark();
  }

  /**
   * Selects the bar next to the selection, or extends the selection to it.
   * @param {boolean} back
   * @param {boolean} extend
   */
  #step(back, extend) {
    const selection = this.#selection;
    const others = this.#chart?.timeline.bars.filter((bar) => !selection || (back ? bar.since < selection.since : bar.until > selection.until)) ?? [];
    const apart = others.filter((bar) => extend || !selection || !overlap(bar, selection));
    const next = apart.at(back ? -1 : 0);
    if (next) this.#listener.select(hull(extend && selection ? [selection, next] : [next]), "arrows");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "ArrowLeft" || event.key === "ArrowRight") this.#step(event.key === "ArrowLeft", event.shiftKey);
    else if (event.key === "Enter") this.#listener.zoom();
    else if (event.key === "Escape" && this.#drag) this.#cancel();
    else if (event.key === "Escape") this.#listener.select(null);
    else return;
    event.preventDefault();
  }
}

/**
 * @param {Bar} bar
 * @param {Chart} chart
 */
function describe(bar, { timeline, unit }) {
  const missing = timeline.missingIn(bar);
  return `${rangeText(bar)} · ${rateText(timeline.amountOf(bar) / bar.covered)} ${unit}${missing ? ` · no windows for ${durationText(missing)}` : ""}`;
}
