/// <reference path="../common.js" />
// The fields From and To. A date field reports a change at each key, when its year may read 0002, so nothing happens
// until the form is submitted. Nor are the fields written to while someone is at work in them.

import { MAX_TIME } from "./address.js";
import { localTime } from "./text.js";

/** @typedef {import("./timeline.js").Range} Range */

export class RangeForm {
  #form = byId("range");
  #fields = [byId("from"), byId("to")];
  /** @type {Range | null} What the strip spans. */
  #view = null;
  /** @type {number[]} The times that were written to the fields. */
  #written = [];

  /** @param {(view: Range) => void} choose */
  constructor(choose) {
    // A year has up to six digits unless the field has a maximum, and the cursor would not move on after four.
    for (const field of this.#fields) field.max = localTime(MAX_TIME);
    for (const type of ["input", "keyup"]) this.#form.addEventListener(type, () => this.#showEdited());
    this.#form.addEventListener("keydown", ({ key }) => key === "Escape" && this.#view && this.reset(this.#view));
    this.#form.addEventListener("submit", (event) => {
      const [since, until] = this.#fields.map((_, index) => this.#timeIn(index));
      event.preventDefault();
      byId("mistake").textContent = findMistake(since, until);
      if (!byId("mistake").textContent) choose({ since, until });
    });
    byId("custom").addEventListener("click", () => {
      byId("custom").ariaExpanded = String(this.#form.classList.toggle("open"));
    });
  }

  /**
   * Follows the strip, unless that would disturb the user.
   * @param {Range} view
   */
  show(view) {
    this.#view = view;
    if (!this.#isEdited && !this.#fields.some((field) => field === document.activeElement)) this.reset(view);
  }

  /**
   * Shows the view, and discards what was typed.
   * @param {Range} view
   */
  reset(view) {
    this.#view = view;
    this.#written = [view.since, view.until];
    this.#fields.forEach((field, index) => this.#isUntouched(index) || (field.value = localTime(this.#written[index])));
    byId("mistake").textContent = "";
    this.#showEdited();
  }

  /**
   * A field leaves the seconds out of its value if they are 0.
   * @param {number} index
   */
  #isUntouched(index) {
    return this.#fields[index].value.padEnd(19, ":00") === localTime(this.#written[index]);
  }

  get #isEdited() {
    return this.#written.some((_, index) => !this.#isUntouched(index));
  }

  /**
   * An untouched field keeps its exact time. Its text lacks the milliseconds, and is ambiguous when clocks are put back.
   * @param {number} index
   */
  #timeIn(index) {
    return this.#written.length && this.#isUntouched(index) ? this.#written[index] : new Date(this.#fields[index].value).getTime();
  }

  #showEdited() {
    this.#form.classList.toggle("edited", this.#isEdited);
  }
}

/**
 * @param {number} since
 * @param {number} until
 */
function findMistake(since, until) {
  if (Number.isNaN(since) || Number.isNaN(until)) return "From and To each need a whole date and time.";
  if (Math.min(since, until) < 0 || Math.max(since, until) > MAX_TIME) return "The year must be from 1970 to 2199.";
  return since < until ? "" : "From must be before To.";
}
