"use strict";

// Numbers as text, and text as elements. Names come from the target, so they enter the page only as text nodes.

const COUNT_FORMAT = new Intl.NumberFormat("en-US");

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
function formatPlural(count, one, many) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/**
 * Never rounds something to nothing, nor a part to the whole.
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  if (part === 0) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (percent < 0.01) return "<0.01%";
  if (percent > 99.9) return ">99.9%";
  return `${percent.toFixed(percent < 1 ? 2 : 1)}%`;
}

/**
 * Three significant digits up to 1,000 s. Seconds are the largest unit, since CPU time is compared in them.
 * @param {number} nanoseconds
 */
function formatTime(nanoseconds) {
  if (nanoseconds === 0) return "0 s";
  let value = nanoseconds;
  for (const unit of ["ns", "\u00b5s", "ms", "s"]) {
    if (value < 999.5) return `${value.toPrecision(3)} ${unit}`;
    value /= 1000;
  }
  return `${formatCount(Math.round(nanoseconds / 1e9))} s`;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} id
 * @param {boolean} enabled
 */
function enable(id, enabled) {
  byId(id).toggleAttribute("disabled", !enabled);
}
