"use strict";

// The kinds of frame and their colours, and those of a comparison, in the current theme.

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

/** Red and blue, which stay apart for the colour-blind. Each goes from grey at no change to this at the most. */
const CHANGE_COLOURS = {
  light: { more: [6, 92, 69], less: [212, 88, 68], sameLightness: 88 },
  dark: { more: [4, 66, 44], less: [213, 70, 42], sameLightness: 25 },
};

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
  #showsChange;

  /**
   * @param {"light" | "dark"} theme Must already be the page's.
   * @param {boolean} showsChange Boxes are coloured by their change, not by their kind.
   */
  constructor(theme, showsChange) {
    this.#showsChange = showsChange;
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

  /** @param {number} strength From -1 to 1. */
  change(strength) {
    const { more, less, sameLightness } = CHANGE_COLOURS[this.theme];
    const [hue, saturation, lightness] = strength > 0 ? more : less;
    const part = Math.abs(strength);
    return `hsl(${hue} ${saturation * Math.sqrt(part)}% ${sameLightness + (lightness - sameLightness) * part}%)`;
  }

  /**
   * Functions of one file share a hue.
   * @param {Box} box
   */
  fill(box) {
    if (this.#showsChange) return this.change(changeStrength(box.total, box.base));
    if (!box.frame) return this.neutral;
    const { func } = box.frame;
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
