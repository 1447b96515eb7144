// The flame graph widget: scrolling, the pointer, the keys and the zoom animation. It asks its owner to zoom, because
// the owner keeps the browser's history.

const ZOOM_MILLISECONDS = 160;
/** Rows kept in sight above and below a box that is scrolled to. */
const CONTEXT_ROWS = 3;

/**
 * @typedef {object} FlameEvents
 * @property {(box: Box) => void} zoom
 * @property {(box: Box | null, x: number, y: number) => void} hover The pointer or the keyboard is on a box.
 * @property {(box: Box) => void} select The keyboard has moved to a box.
 */

class Flame {
  #scroller = byId("graph");
  #extent = byId("extent");
  #canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("flame"));
  #painter = new Painter(this.#canvas);
  #events;
  #display;
  #layout;
  /** @type {Box | null} */
  #outlined = null;
  /** @type {{x: number, y: number} | null} Null while the pointer is elsewhere or the keyboard is in use. */
  #pointer = null;
  /** @type {{from: Layout, began: number} | null} */
  #animation = null;
  #scheduled = false;

  /**
   * @param {Display} display
   * @param {FlameEvents} events
   */
  constructor(display, events) {
    this.#display = display;
    this.#events = events;
    this.#layout = new Layout(display.tree, display.tree.root, 0);

    new ResizeObserver(() => this.#resize()).observe(this.#scroller);
    this.#watchPixelRatio();
    this.#scroller.addEventListener("scroll", () => this.#refresh());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.#scroller.addEventListener("focus", () => {
      if (this.#scroller.matches(":focus-visible")) this.#select(this.#layout.focus);
    });
    this.#scroller.addEventListener("blur", () => this.#pointer || this.#hover(null));
    this.#canvas.addEventListener("mousemove", ({ x, y }) => this.#hover({ x, y }));
    this.#canvas.addEventListener("mouseleave", () => this.#hover(null));
    this.#canvas.addEventListener("click", ({ x, y }) => this.#zoom(this.#boxAt(x, y)));
  }

  /** @param {Box} focus The box to zoom to. */
  show(focus) {
    const from = this.#layout;
    const isSameTree = from.tree === this.#display.tree;
    const animate = isSameTree && focus !== from.focus && !matchMedia("(prefers-reduced-motion)").matches;
    // Rows are laid out down to the scroll position. Scrolling up first avoids that work for a much wider graph.
    if (!isSameTree) this.#scroller.scrollTop = 0;
    else if (focus.depth * ROW_HEIGHT < this.#scroller.scrollTop) this.#scrollTo(focus);
    this.#layOut(focus);
    this.#animation = animate ? { from, began: performance.now() } : null;
    this.#scrollTo(focus);
    this.#hover(this.#pointer);
    this.#refresh();
    if (!this.#pointer && document.activeElement === this.#scroller) this.#outlined = focus;
  }

  /** @param {Box} focus */
  #layOut(focus) {
    this.#painter.resize(this.#extent.clientWidth, this.#scroller.clientHeight);
    this.#layout = new Layout(this.#display.tree, focus, this.#painter.width);
    this.#extendLayout();
  }

  /** Lays out rows beyond the visible ones, so that the scroll bar ends only where the graph does. */
  #extendLayout() {
    const top = Math.max(this.#scroller.scrollTop, this.#layout.focus.depth * ROW_HEIGHT);
    this.#layout.extend(Math.ceil((top + this.#painter.height) / ROW_HEIGHT) + 2 * CONTEXT_ROWS);
    this.#extent.style.height = `${(this.#layout.rows.length + 1) * ROW_HEIGHT}px`;
  }

  #resize() {
    if (this.#scroller.hidden) return;
    this.#layOut(this.#layout.focus);
    this.#hover(this.#pointer);
    // Resizing cleared the canvas, and waiting for the next frame would make it flicker.
    this.#paint();
  }

  /** Moving the window to another screen changes the pixel ratio, which the ResizeObserver does not report. */
  #watchPixelRatio() {
    const changed = () => {
      this.#resize();
      this.#watchPixelRatio();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
  }

  #refresh() {
    this.#extendLayout();
    if (this.#pointer) this.#hover(this.#pointer);
    this.schedulePaint();
  }

  schedulePaint() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.#paint();
    });
  }

  #paint() {
    let layout = this.#layout;
    /** @type {Span} */
    let span = layout.focus;
    const progress = this.#animation ? (performance.now() - this.#animation.began) / ZOOM_MILLISECONDS : 1;
    if (this.#animation && progress < 1) {
      const { from } = this.#animation;
      const remaining = (1 - progress) ** 3;
      span = {
        start: span.start + (from.focus.start - span.start) * remaining,
        total: span.total + (from.focus.total - span.total) * remaining,
      };
      // Only the wider of the two has the boxes that slide in or out at the sides.
      if (from.focus.total > layout.focus.total) layout = from;
      this.schedulePaint();
    } else {
      this.#animation = null;
    }
    this.#painter.paint({ ...this.#display, layout, span, scroll: this.#scroller.scrollTop, outlined: this.#outlined });
  }

  /** @param {Box} box */
  #scrollTo(box) {
    const scroller = this.#scroller;
    const top = box.depth * ROW_HEIGHT;
    if (top >= scroller.scrollTop && top + 2 * ROW_HEIGHT <= scroller.scrollTop + this.#painter.height) return;
    scroller.scrollTop = top - Math.min(CONTEXT_ROWS * ROW_HEIGHT, this.#painter.height / 2);
  }

  /**
   * @param {number} x In the window.
   * @param {number} y
   */
  #boxAt(x, y) {
    const { left, top, width } = this.#canvas.getBoundingClientRect();
    return this.#layout.boxAt(Math.floor((y - top + this.#scroller.scrollTop) / ROW_HEIGHT), (x - left) / width);
  }

  /** @param {{x: number, y: number} | null} pointer */
  #hover(pointer) {
    const box = pointer && this.#boxAt(pointer.x, pointer.y);
    if (box !== this.#outlined) this.schedulePaint();
    this.#pointer = pointer;
    this.#outlined = box;
    this.#canvas.style.cursor = box ? "pointer" : "";
    this.#events.hover(box, pointer?.x ?? 0, pointer?.y ?? 0);
  }

  /** @param {Box} box */
  #select(box) {
    this.#pointer = null;
    this.#outlined = box;
    this.#scrollTo(box);
    this.#refresh();
    const { left, top } = this.#canvas.getBoundingClientRect();
    const { x, y } = this.#painter.locate(box, this.#layout.focus, this.#scroller.scrollTop);
    this.#events.hover(box, left + x, top + y + ROW_HEIGHT / 2);
    this.#events.select(box);
  }

  /** @param {Box | null} box */
  #zoom(box) {
    if (box) this.#events.zoom(box.frame ? box : (box.parent ?? box));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    // Alt with an arrow is the browser's back and forward.
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const box = this.#outlined ?? this.#layout.focus;
    if (event.key.startsWith("Arrow")) this.#select(this.#layout.neighbour(box, event.key) ?? box);
    else if (event.key === "Enter") this.#zoom(box);
    else if (event.key === "Backspace") this.#zoom(this.#layout.focus.parent);
    else return;
    event.preventDefault();
  }
}
