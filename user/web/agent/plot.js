// Draws the strip: stacked bars by time, the gaps between them, and the marks of the selection and of the pointer.

import { REST_COLOUR } from "./services.js";
import { DAY, HOUR, MINUTE, SECOND, dayText, localTime, zoneOffset } from "./text.js";
import { lengthOf, sum } from "./timeline.js";

/**
 * @typedef {import("./timeline.js").Bar} Bar
 * @typedef {import("./timeline.js").Range} Range
 * @typedef {import("./timeline.js").Timeline} Timeline
 * @typedef {{timeline: Timeline, colours: string[], unit: string}} Chart `colours` are those of the layers.
 */

// On a week's strip a pixel is about ten minutes, and a shorter gap or selection must still be seen.
export const MIN_MARK_WIDTH = 3;
const GAP_MARK_HEIGHT = 4;
const MIN_PEAK = 0.1;
const AXIS_HEIGHT = 18;
const HEADROOM = 18;
const LABEL_WIDTH = 90;
const TICK_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);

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

export class Plot {
  #box;
  #svg;
  #marks = svg("g", {});
  /** @type {Range} */
  #view = { since: 0, until: 1 };
  #width = 1;
  #floor = 0;

  /**
   * @param {Element} box Gives the size.
   * @param {Element} svg
   */
  constructor(box, svg) {
    this.#box = box;
    this.#svg = svg;
  }

  /** @param {number} time */
  x(time) {
    return Math.min(Math.max((time - this.#view.since) / lengthOf(this.#view), 0), 1) * this.#width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.#view.since + (x / this.#width) * lengthOf(this.#view);
  }

  /** @param {Chart} chart */
  draw({ timeline, colours, unit }) {
    const { width, height } = this.#box.getBoundingClientRect();
    if (!width) return;
    [this.#view, this.#width, this.#floor] = [timeline.range, width, height - AXIS_HEIGHT];
    const peak = Math.max(MIN_PEAK, ...timeline.bars.map((bar) => timeline.amountOf(bar) / bar.covered || 0));
    const scale = (this.#floor - HEADROOM) / peak;
    const mark = roundDown(peak);
    const markY = Math.round(this.#floor - mark * scale);
    const incomplete = timeline.bars.filter((bar) => timeline.missingIn(bar));
    this.#svg.replaceChildren(
      svg("rect", { class: "ground", x: 0.5, y: 0.5, width: width - 1, height: this.#floor, rx: 4 }),
      ...this.#drawTimes(),
      svg("rect", { class: "grid", x: 1, width: width - 2, y: markY, height: 1 }),
      ...timeline.bars.map((bar) => this.#drawBar(bar, timeline.amountOf(bar), colours, scale)),
      ...timeline.gaps.map((gap) => svg("rect", { class: "gap", ...this.#column(gap, MIN_MARK_WIDTH) })),
      this.#marks,
      ...[...timeline.gaps, ...incomplete].map((gap) => svg("rect", { class: "gap-mark", ...this.#column(gap, MIN_MARK_WIDTH), y: this.#floor, height: GAP_MARK_HEIGHT })),
      svg("text", { class: "scale", x: 6, y: markY - 3 }, `${mark.toFixed(1)} ${unit}`),
    );
  }

  /**
   * @param {Range | null} selection
   * @param {Range | null} bright Everything else is dimmed.
   * @param {Range | null} hovered
   */
  mark(selection, bright, hovered) {
    const outside = bright ? [{ ...this.#view, until: bright.since }, { ...this.#view, since: bright.until }] : [];
    this.#marks.replaceChildren(
      ...outside.map((range) => svg("rect", { class: selection ? "unselected" : "ungraphed", ...this.#column(range, 0), y: 1, height: this.#floor - 1 })),
      ...(selection ? [svg("rect", { class: "selection", ...this.#column(selection, MIN_MARK_WIDTH), rx: 2 })] : []),
      ...(hovered ? [svg("rect", { class: "hovered", ...this.#column(hovered, 1) })] : []),
    );
  }

  /**
   * @param {Range} range
   * @param {number} minWidth A narrower column is widened about its middle.
   */
  #column({ since, until }, minWidth) {
    const x = Math.round(this.x(since));
    const width = Math.max(Math.round(this.x(until)) - x, 0);
    const added = Math.max(minWidth - width, 0);
    return { x: x - Math.floor(added / 2), width: width + added, y: 0.5, height: this.#floor };
  }

  /**
   * @param {Bar} bar
   * @param {number} amount
   * @param {string[]} colours
   * @param {number} scale Pixels per core.
   */
  #drawBar(bar, amount, colours, scale) {
    const { x, width } = this.#column(bar, 1);
    const group = svg("g", { class: "bar" });
    // The baseline distinguishes an idle host from a time at which no agent ran.
    const across = { x, width: width > 8 ? width - 1 : width };
    let y = this.#floor;
    group.append(svg("rect", { ...across, y: y - 2, height: 2, fill: REST_COLOUR }));
    [...bar.layers, amount - sum(bar.layers)].forEach((part, layer) => {
      const height = (part / bar.covered) * scale;
      if (!(height > 0.01)) return;
      y -= height;
      group.append(svg("rect", { ...across, y, height, fill: colours[layer] ?? REST_COLOUR }));
    });
    return group;
  }

  *#drawTimes() {
    const { since, until } = this.#view;
    const width = this.#width;
    const minStep = ((until - since) * LABEL_WIDTH) / Math.max(width, LABEL_WIDTH);
    const step = TICK_STEPS.find((each) => each >= minStep) ?? Math.ceil(minStep / DAY) * DAY;
    const offset = zoneOffset(since);
    for (let time = Math.ceil((since - offset) / step) * step + offset; time < until; time += step) {
      const x = Math.round(this.x(time));
      const clock = localTime(time).slice(11, step < MINUTE ? 19 : 16);
      const label = step >= DAY || clock === "00:00" ? dayText(time + HOUR) : clock;
      yield svg("rect", { class: "grid", x, width: 1, y: 1, height: this.#floor + 3 });
      if (x > 26 && x < width - 26) yield svg("text", { x, y: this.#floor + 15, "text-anchor": "middle" }, label);
    }
  }
}
