"use strict";

// The kinds of frame and their colours, in the current theme.

/** @typedef {[hue: number, saturation: number, lightness: number]} Hsl */

/** @type {Map<Kind, {title: string, light: Hsl, dark: Hsl}>} In the legend's order. */
const KINDS = new Map([
  ["python", { title: "Python", light: [210, 78, 78], dark: [212, 50, 38] }],
  ["cython", { title: "Cython", light: [152, 50, 69], dark: [156, 46, 28] }],
  ["native", { title: "Native", light: [43, 90, 70], dark: [38, 62, 31] }],
  ["kernel", { title: "Kernel", light: [10, 86, 77], dark: [6, 50, 41] }],
  ["marker", { title: "Marker", light: [278, 58, 83], dark: [276, 32, 43] }],
  ["process", { title: "Process", light: [220, 12, 82], dark: [220, 10, 31] }],
]);

/**
 * A number from -1 to 1 that depends only on the text (FNV-1a), so that a function looks the same in every profile.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return ((hash >>> 0) % 201) / 100 - 1;
}

class Palette {
  /** @type {Map<Func, string>} */
  #fills = new Map();

  /** @param {"light" | "dark"} theme Must already be the page's. */
  constructor(theme) {
    const style = getComputedStyle(document.documentElement);
    this.theme = theme;
    this.font = `12px ${style.fontFamily}`;
    this.text = style.getPropertyValue("--text");
    this.muted = style.getPropertyValue("--muted");
    this.dimmed = style.getPropertyValue("--dimmed");
    this.neutral = style.getPropertyValue("--line");
  }

  /**
   * @param {Kind} kind
   * @param {number} hueShift
   * @param {number} lightnessShift
   */
  #colour(kind, hueShift, lightnessShift) {
    const [hue, saturation, lightness] = KINDS.get(kind)?.[this.theme] ?? [0, 0, 50];
    return `hsl(${hue + hueShift} ${saturation}% ${lightness + lightnessShift}%)`;
  }

  /**
   * Functions of one file share a hue.
   * @param {Func} func
   */
  fill(func) {
    let fill = this.#fills.get(func);
    if (!fill) this.#fills.set(func, (fill = this.#colour(func.kind, 8 * scatter(func.file), 4 * scatter(func.name))));
    return fill;
  }

  /** @param {Kind} kind */
  swatch(kind) {
    const swatch = element("span", "swatch");
    swatch.style.background = this.#colour(kind, 0, this.theme === "dark" ? 10 : -6);
    swatch.title = KINDS.get(kind)?.title ?? kind;
    return swatch;
  }
}
