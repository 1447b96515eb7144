// Draws the rows of a layout that are in the window.

const LABEL_PADDING = 5;
const LABEL_GAP = 7;
const MIN_LABEL_WIDTH = 22;
const MIN_FILE_WIDTH = 70;
/** No ordinary glyph is narrower. This bounds how much of a very long name has to be measured. */
const MIN_GLYPH_WIDTH = 2.5;
/** Narrower boxes get no gap and no round corners, since those would take up the whole box. */
const MIN_SPACED_WIDTH = 4;
const ANCESTOR_OPACITY = 0.5;
/** The strip along the bottom of a box that shows what it waited for. */
const WAIT_STRIP_HEIGHT = 3;

/**
 * @typedef {{start: number, total: number}} Span A stretch of the profile, in its unit.
 *
 * @typedef {object} Scene
 * @property {Layout} layout
 * @property {Span} span What fills the width: the layout's focus, except during a zoom.
 * @property {number} scroll
 * @property {Profile} profile
 * @property {Palette} palette
 * @property {Uint8Array | null} matching
 * @property {Box | null} outlined
 */

class Painter {
  #canvas;
  #context;
  #isUpward;
  #ratio = 1;
  width = 0;
  height = 0;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {boolean} isUpward Row 0 is at the bottom.
   */
  constructor(canvas, isUpward) {
    this.#isUpward = isUpward;
    this.#canvas = canvas;
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * @param {number} width In CSS pixels, like every other length.
   * @param {number} height
   */
  resize(width, height) {
    if (width === this.width && height === this.height && devicePixelRatio === this.#ratio) return;
    this.width = width;
    this.height = height;
    this.#ratio = devicePixelRatio;
    this.#canvas.width = Math.round(width * this.#ratio);
    this.#canvas.height = Math.round(height * this.#ratio);
    this.#canvas.style.height = `${height}px`;
    this.#context.scale(this.#ratio, this.#ratio);
  }

  /** @param {Scene} scene */
  paint(scene) {
    this.#context.clearRect(0, 0, this.width + 1, this.height + 1);
    this.#context.font = scene.palette.font;
    const first = Math.max(0, Math.floor(scene.scroll / ROW_HEIGHT));
    const end = Math.ceil((scene.scroll + this.height) / ROW_HEIGHT);
    for (const row of scene.layout.rows.slice(first, end)) {
      for (const box of row) this.#paintBox(box, scene);
    }
  }

  /**
   * Where a box is on the canvas. Its edges are snapped to device pixels, so that they are sharp.
   * @param {Box} box
   * @param {Span} span
   * @param {number} scroll
   */
  locate(box, span, scroll) {
    const scale = this.width / span.total;
    const x = this.#snap(Math.max(0, (box.start - span.start) * scale));
    const right = this.#snap(Math.min(this.width, (box.start + box.total - span.start) * scale));
    const distance = box.depth * ROW_HEIGHT - scroll;
    return { x, y: this.#snap(this.#isUpward ? this.height - ROW_HEIGHT - distance : distance), width: right - x };
  }

  /** @param {number} length */
  #snap(length) {
    return Math.round(length * this.#ratio) / this.#ratio;
  }

  /**
   * @param {Box} box
   * @param {Scene} scene
   */
  #paintBox(box, { layout, span, scroll, profile, palette, matching, outlined }) {
    const context = this.#context;
    const { x, y, width } = this.locate(box, span, scroll);
    if (width <= 0) return;
    const { frame } = box;
    const dimmed = matching !== null && !(frame && matching[frame.id]);

    context.fillStyle = dimmed ? palette.dimmed : palette.fill(box);
    context.globalAlpha = box.depth < layout.focus.depth && !matching ? ANCESTOR_OPACITY : 1;
    if (width < MIN_SPACED_WIDTH) {
      context.fillRect(x, y, width, ROW_HEIGHT - 1);
    } else {
      context.beginPath();
      // @ts-ignore: the DOM library of Debian's TypeScript is older than roundRect.
      context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2.5);
      context.fill();
    }
    if (profile.states.length && box.waiting > 0 && !dimmed && !(frame && waitOf(frame.func))) {
      this.#paintWaits(box, palette, x, y, width < MIN_SPACED_WIDTH ? width : width - 1);
    }
    context.globalAlpha = 1;

    if (box === outlined) {
      context.strokeStyle = palette.text;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
    }

    const room = width - 2 * LABEL_PADDING;
    if (room < MIN_LABEL_WIDTH) return;
    const baseline = y + 14;
    context.fillStyle = dimmed ? palette.muted : palette.text;
    let used = this.#paintText(boxName(box), x + LABEL_PADDING, baseline, room) + LABEL_GAP;
    context.globalAlpha = 0.7;
    // Around one function, a box's share of that function is what the reader is after.
    const { top } = layout.tree;
    if (top.frame && box !== top && !profile.comparison && room - used >= 2 * MIN_LABEL_WIDTH) {
      used += this.#paintText(formatShare(box.total, top.total), x + LABEL_PADDING + used, baseline, room - used) + LABEL_GAP;
    }
    if (frame?.func.file && room - used >= MIN_FILE_WIDTH) {
      this.#paintText(frameSource(frame), x + LABEL_PADDING + used, baseline, room - used);
    }
    context.globalAlpha = 1;
  }

  /**
   * Stripes the part of a box that was waiting, and underlines that in the colours of what it waited for.
   * @param {Box} box
   * @param {Palette} palette
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #paintWaits(box, palette, x, y, width) {
    const context = this.#context;
    const scale = width / box.total;
    let left = x + box.running * scale;
    if (palette.hatch) {
      context.fillStyle = palette.hatch;
      context.fillRect(left, y, box.waiting * scale, ROW_HEIGHT - 1);
    }
    for (const style of WAITS.values()) {
      context.fillStyle = palette.mark(style);
      context.fillRect(left, y + ROW_HEIGHT - 1 - WAIT_STRIP_HEIGHT, box[style.state] * scale, WAIT_STRIP_HEIGHT);
      left += box[style.state] * scale;
    }
  }

  /**
   * Shortens the text to fit, and returns its width.
   * @param {string} text
   * @param {number} x
   * @param {number} baseline
   * @param {number} room
   */
  #paintText(text, x, baseline, room) {
    let length = Math.min(text.length, Math.ceil(room / MIN_GLYPH_WIDTH));
    while (length > 0) {
      const shown = shorten(text, length);
      const { width } = this.#context.measureText(shown);
      if (width <= room) {
        this.#context.fillText(shown, x, baseline);
        return width;
      }
      length = Math.min(length - 1, Math.floor((length * room) / width));
    }
    return 0;
  }
}
