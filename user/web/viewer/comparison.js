// Compares a profile with a base. Each value is then the sum of both sides, so that a stack that has disappeared still
// has a width, and it comes with the base's part of that sum.

/** Values are billionths of the comparison's unit. They are integers, which keeps their sums exact. */
const PARTS_PER_UNIT = 1e9;
/** Below this ratio between the sides, a box counts as unchanged. */
const SAME_RATIO = 1.02;

/**
 * From -1 (halved, or less) through 0 to 1 (doubled, or more). The curve is steep near 0, so that +30% shows.
 * @param {number} sum
 * @param {number} base
 */
function changeStrength(sum, base) {
  const doublings = Math.log2((sum - base) / base);
  if (!(Math.abs(doublings) > Math.log2(SAME_RATIO))) return 0;
  return Math.sign(doublings) * Math.min(1, Math.abs(doublings) ** 0.6);
}

/**
 * @param {number} sum
 * @param {number} base
 */
const changeOf = (sum, base) => sum - 2 * base;

/** @param {number} change */
const signOf = (change) => (change > 0 ? "+" : change < 0 ? "\u2212" : "");

class Comparison {
  #unit;

  /** @param {string} unit As "cores", or "" for shares of each side's total. */
  constructor(unit) {
    this.#unit = unit;
    this.measuredIn = unit || "shares of each side's total";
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
   * @param {number} sum
   * @param {number} base
   */
  describe(sum, base) {
    const change = changeOf(sum, base);
    const percent = Math.round((100 * change) / base);
    const [before, now] = [this.#number(base), this.#number(sum - base)];
    const difference = signOf(change) + this.#number(Math.abs(change));
    let relative = `${signOf(percent)}${formatCount(Math.abs(percent))}%`;
    if (base === 0 || base === sum) relative = sum === 0 ? "" : base === 0 ? "new" : "gone";
    const sentence = `${before} \u2192 ${[now, this.#unit].join(" ").trim()} \u00b7 ${difference} (${relative})`;
    return { before, now, difference, relative, cells: [before, now, difference, relative], sentence };
  }
}
