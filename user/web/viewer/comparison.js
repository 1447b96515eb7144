// Compares a profile with a base. Each value is then the sum of both sides, so that a stack that has disappeared still
// has a width, and it comes with the base's part of that sum.

/** Values are billionths of the comparison's unit. They are integers, which keeps their sums exact. */
const PARTS_PER_UNIT = 1e9;
/** Chance takes one box in a thousand beyond this many standard errors. */
const STANDARD_ERRORS = 3.3;
/** Waits and traced calls are timed, not sampled. Such a time must change by these parts of itself and of the whole. */
const TIMED_MARGIN = 0.02;
const TIMED_MARGIN_OF_WHOLE = 0.001;
/** The palest colour of a change that exceeds its margin. A weaker one could not be told from grey. */
const MIN_STRENGTH = 0.15;

/** @param {Amount} amount */
const changeOf = ({ total, base }) => total - 2 * base;

/** @param {number} change */
const signOf = (change) => (change > 0 ? "+" : change < 0 ? "\u2212" : "");

/**
 * The value of one sample on each side. A profile of microseconds does not give it, but its lightest running stack is
 * nearly always a single sample, and never less.
 * @param {ProfileData} data
 * @param {Stacks} stacks
 */
function sampleSizes(data, { self, size }) {
  const lightest = [Infinity, Infinity];
  for (let node = 1; node < size; node++) {
    const { total, base, waiting } = self.at(node);
    if (waiting > 0) continue;
    if (base > 0) lightest[0] = Math.min(lightest[0], base);
    if (total > base) lightest[1] = Math.min(lightest[1], total - base);
  }
  return lightest.map((value, side) => data.sample_parts?.[side] || (value < Infinity ? value : 0));
}

class Comparison {
  #unit;
  #sampleSizes;
  #isTraced;
  #whole;

  /**
   * @param {ProfileData} data
   * @param {Stacks} stacks
   */
  constructor(data, stacks) {
    /** As "cores", or "" for shares of each side's total. */
    this.#unit = data.compared_in;
    this.#sampleSizes = sampleSizes(data, stacks);
    this.#isTraced = data.measure === "traced";
    this.#whole = stacks.total.total[0];
    this.measuredIn = data.compared_in || "shares of each side's total";
    this.withinError = data.measure === "cpu" ? "within sampling error" : "within the margin of error";
  }

  /**
   * The largest change that chance explains.
   * @param {Amount} amount
   */
  #margin({ total, base, running }) {
    const [baseSample, sample] = this.#sampleSizes;
    const sampled = this.#isTraced || total === 0 ? 0 : running / total;
    // A count of samples has a Poisson distribution. The first variance takes each side's count at its word, and the
    // second assumes that nothing has changed. Where one side has few samples, either can be far too small.
    const variance = Math.max(base * baseSample + (total - base) * sample, base * sample + (total - base) * baseSample);
    const timed = Math.max(TIMED_MARGIN * total, TIMED_MARGIN_OF_WHOLE * this.#whole) / 2;
    return Math.max(STANDARD_ERRORS * Math.sqrt(sampled * variance), (1 - sampled) * timed);
  }

  /**
   * From -1 (halved, or less) to 1 (doubled, or more), for the part of the change that exceeds its margin. It is 0 only
   * if none does. The curve is steep near 0, so that +30% shows.
   * @param {Amount} amount
   */
  strength(amount) {
    const change = changeOf(amount);
    const certain = Math.abs(change) - this.#margin(amount);
    if (certain <= 0) return 0;
    const doublings = Math.log2((amount.total + certain) / (amount.total - certain));
    return Math.sign(change) * Math.max(MIN_STRENGTH, Math.min(1, doublings ** 0.6));
  }

  /**
   * Formats a value without its unit, unless that is a percent sign.
   * @param {number} value
   */
  #number(value) {
    const amount = (value / PARTS_PER_UNIT) * (this.#unit ? 1 : 100);
    const digits = this.#unit && amount < 100 ? 4 : 2;
    return (amount === 0 ? "0" : amount.toFixed(digits)) + (this.#unit ? "" : "%");
  }

  /**
   * Formats both sides and the change between them, as separate cells and as one sentence.
   * @param {Amount} amount
   */
  describe(amount) {
    const { total, base } = amount;
    const change = changeOf(amount);
    const percent = Math.round((100 * change) / base);
    const [before, now] = [this.#number(base), this.#number(total - base)];
    const difference = signOf(change) + this.#number(Math.abs(change));
    const margin = `\u00b1${this.#number(this.#margin(amount))}`;
    const isNoise = this.strength(amount) === 0;
    let relative = `${signOf(percent)}${formatCount(Math.abs(percent))}%`;
    if (base === 0 || base === total) relative = total === 0 ? "" : base === 0 ? "new" : "gone";
    const sides = `${before} \u2192 ${[now, this.#unit].join(" ").trim()}`;
    const sentence = `${sides} \u00b7 ${difference} (${relative})${isNoise ? `, ${this.withinError}` : ""}`;
    return { before, now, difference, relative, margin, isNoise, sentence };
  }
}
