"use strict";

// A profile beside its base. Each value is then the sum of both sides, so that what is gone has a width too, and comes
// with the base's part of that sum.

/** Values are billionths of the comparison's unit. They are whole, which keeps their sums exact. */
const PARTS_PER_UNIT = 1e9;
/** Below this ratio between the sides, a box counts as unchanged. */
const SAME_RATIO = 1.02;

/**
 * From -1 (halved, or less) through 0 to 1 (doubled, or more). It rises steeply at first, since a third more matters.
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
function changeOf(sum, base) {
  return sum - 2 * base;
}

/** @param {number} change */
function signOf(change) {
  return change > 0 ? "+" : change < 0 ? "\u2212" : "";
}

class Comparison {
  #unit;

  /** @param {string} unit As "cores", or "" for shares of each side's total. */
  constructor(unit) {
    this.#unit = unit;
    this.measuredIn = unit || "shares of each side's total";
  }

  /**
   * Without the unit, unless that is a percent sign.
   * @param {number} value
   */
  number(value) {
    const amount = (value / PARTS_PER_UNIT) * (this.#unit ? 1 : 100);
    const digits = this.#unit && amount < 100 ? 4 : 2;
    return (amount === 0 ? "0" : amount.toFixed(digits)) + (this.#unit ? "" : "%");
  }

  /**
   * @param {number} sum
   * @param {number} base
   */
  difference(sum, base) {
    const change = changeOf(sum, base);
    return signOf(change) + this.number(Math.abs(change));
  }

  /**
   * @param {number} sum
   * @param {number} base
   */
  relative(sum, base) {
    if (sum === 0) return "";
    if (base === 0 || base === sum) return base === 0 ? "new" : "gone";
    const percent = Math.round((100 * changeOf(sum, base)) / base);
    return `${signOf(percent)}${formatCount(Math.abs(percent))}%`;
  }

  /**
   * The base, now, the difference, and that as a part of the base.
   * @param {number} sum
   * @param {number} base
   */
  cells(sum, base) {
    return [this.number(base), this.number(sum - base), this.difference(sum, base), this.relative(sum, base)];
  }

  /**
   * @param {number} sum
   * @param {number} base
   */
  sentence(sum, base) {
    const [before, now, difference, relative] = this.cells(sum, base);
    return `${before} \u2192 ${[now, this.#unit].join(" ").trim()} \u00b7 ${difference} (${relative})`;
  }
}
