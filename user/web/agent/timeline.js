// Sums over what the agent says of the windows that overlap a range. user/agent/strip.h describes the fields.

/**
 * @typedef {{since: number, until: number}} Range
 * @typedef {Range & {covered: number, cpu: number, layers: number[]}} Bar
 *
 * @typedef {object} Answer
 * @property {{name: string, cpu: number}[]} services
 * @property {string[]} layers
 * @property {Bar[]} bars
 * @property {number | null} previous
 * @property {number | null} next
 * @property {number} min_gap
 * @property {number} damaged
 * @property {number} of_other_mode
 */

/** @param {Range} range */
export const lengthOf = ({ since, until }) => until - since;

/**
 * @param {Range} a
 * @param {Range} b
 */
export const overlap = (a, b) => a.since < b.until && b.since < a.until;

/**
 * @param {Range} a
 * @param {Range} b
 */
export const intersection = (a, b) => ({ since: Math.max(a.since, b.since), until: Math.min(a.until, b.until) });

/** @param {Range[]} ranges At least one. */
export const hull = (ranges) => ({
  since: Math.min(...ranges.map(({ since }) => since)),
  until: Math.max(...ranges.map(({ until }) => until)),
});

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export class Timeline {
  /**
   * @param {Range} range What the agent was asked for.
   * @param {string} service Likewise, or "" for all.
   * @param {Answer} answer
   */
  constructor(range, service, answer) {
    this.range = range;
    this.service = service;
    this.answer = answer;
    this.bars = answer.bars;
    /** From the start of the first window to the end of the last, which may both be outside the range. */
    this.extent = this.bars.length ? hull(this.bars) : null;
    this.covered = sum(this.bars.map((bar) => bar.covered));
    this.amount = sum(this.bars.map((bar) => this.amountOf(bar)));
    /** The times between two windows that no window covers. The first and the last may reach outside the range. */
    this.gaps = this.#findGaps();
  }

  /** @param {Bar} bar */
  amountOf(bar) {
    return this.service ? bar.layers[0] : bar.cpu;
  }

  /**
   * The time without windows inside a bar. It is 0 unless there are too many gaps to end a bar at each.
   * @param {Bar} bar
   */
  missingIn(bar) {
    const missing = lengthOf(bar) - bar.covered;
    return missing >= this.answer.min_gap ? missing : 0;
  }

  /** The time without windows in the range, other than before the agent's first window and after its last. */
  get missing() {
    return sum([...this.gaps.map((gap) => lengthOf(intersection(gap, this.range))), ...this.bars.map((bar) => this.missingIn(bar))]);
  }

  #findGaps() {
    const { previous, next, min_gap } = this.answer;
    /** @type {Range[]} */
    const gaps = [];
    let reached = previous;
    for (const { since, until } of next === null ? this.bars : [...this.bars, { since: next, until: next }]) {
      if (reached !== null && since - reached >= min_gap) gaps.push({ since: reached, until: since });
      reached = Math.max(reached ?? 0, until);
    }
    return gaps.filter((gap) => lengthOf(intersection(gap, this.range)) >= Math.min(min_gap, lengthOf(this.range)));
  }
}
