// The kinds of frame and their colours, and those of a comparison, in the current theme.

/**
 * @typedef {[hue: number, saturation: number, lightness: number]} Hsl
 * @typedef {{title: string, light: Hsl, dark: Hsl}} Style
 */

/** @type {Map<Kind, Style>} In the legend's order. */
const KINDS = new Map([
  ["python", { title: "Python", light: [210, 78, 78], dark: [212, 50, 38] }],
  ["cython", { title: "Cython", light: [152, 50, 69], dark: [156, 46, 28] }],
  ["native", { title: "Native", light: [43, 90, 70], dark: [38, 62, 31] }],
  ["kernel", { title: "Kernel", light: [10, 86, 77], dark: [6, 50, 41] }],
  ["marker", { title: "Marker", light: [278, 58, 83], dark: [276, 32, 43] }],
  ["process", { title: "Process", light: [220, 12, 82], dark: [220, 10, 31] }],
]);

/** @param {Func} func */
const styleOf = (func) => waitOf(func) ?? KINDS.get(func.kind);

/** Colour-blind readers can tell red from blue. A box goes from grey at no change to one of these at the largest. */
const CHANGE_COLOURS = {
  light: { more: [6, 92, 69], less: [212, 88, 68], sameLightness: 88 },
  dark: { more: [4, 66, 44], less: [213, 70, 42], sameLightness: 25 },
};

/** The side of the square that holds one stripe, in CSS pixels. */
const HATCH_SIZE = 6;
const HATCH_COLOURS = { light: "rgb(255 255 255 / 60%)", dark: "rgb(10 12 15 / 52%)" };

/**
 * A number from -1 to 1 that depends only on the text, so that a function looks the same in every profile.
 * @param {string} text
 */
const jitter = (text) => (hashText(text) % 201) / 100 - 1;

/**
 * Diagonal stripes.
 * @param {string} colour
 */
function newHatch(colour) {
  const tile = element("canvas", "");
  const size = (tile.width = tile.height = Math.round(HATCH_SIZE * devicePixelRatio));
  const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  context.strokeStyle = colour;
  context.lineWidth = size / 2.4;
  for (const x of [-size, 0, size]) {
    context.moveTo(x - size, 2 * size);
    context.lineTo(x + 2 * size, -size);
  }
  context.stroke();
  const pattern = context.createPattern(tile, "repeat");
  pattern?.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
  return pattern;
}

class Palette {
  /** @type {Map<Func, string>} */
  #fills = new Map();
  #comparison;

  /** @param {Profile} profile In a comparison, boxes are coloured by their change, not by their kind. */
  constructor(profile) {
    /** @type {"light" | "dark"} */
    this.theme = currentTheme();
    this.#comparison = profile.comparison;
    /** Laid over the part of a box that was waiting. */
    this.hatch = profile.isMixed ? newHatch(HATCH_COLOURS[this.theme]) : null;
    const style = getComputedStyle(document.documentElement);
    this.font = `12px ${style.fontFamily}`;
    this.text = style.getPropertyValue("--text");
    this.muted = style.getPropertyValue("--muted");
    this.dimmed = style.getPropertyValue("--dimmed");
    this.neutral = style.getPropertyValue("--line");
  }

  /**
   * @param {Style | undefined} style
   * @param {number} hueShift
   * @param {number} lightnessShift
   */
  #colour(style, hueShift, lightnessShift) {
    const [hue, saturation, lightness] = style?.[this.theme] ?? [0, 0, 50];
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
    if (this.#comparison) return this.change(this.#comparison.strength(box));
    if (!box.frame) return this.neutral;
    const { func } = box.frame;
    let fill = this.#fills.get(func);
    if (fill) return fill;
    const spread = waitOf(func) ? 0 : 1;
    fill = this.#colour(styleOf(func), 8 * spread * jitter(func.file), 4 * spread * jitter(func.name));
    this.#fills.set(func, fill);
    return fill;
  }

  /**
   * The colour of a small mark, which has to be stronger than that of a box.
   * @param {Style | undefined} style
   */
  mark(style) {
    return this.#colour(style, 0, this.theme === "dark" ? 10 : -6);
  }

  /**
   * The colour of a bar behind text.
   * @param {Style} style
   */
  tint(style) {
    return this.mark(style).replace(")", " / 40%)");
  }

  /** @param {Style | undefined} style */
  swatch(style) {
    const swatch = element("span", "swatch");
    swatch.style.background = this.mark(style);
    swatch.title = style?.title ?? "";
    return swatch;
  }

  hatchSwatch() {
    const swatch = element("span", "swatch wide");
    const stripes = `${HATCH_COLOURS[this.theme]} 0 2.5px, transparent 0 4.25px`;
    swatch.style.background = `repeating-linear-gradient(135deg, ${stripes}) ${this.muted}`;
    return swatch;
  }
}
