// The flame graph widget: scrolling, the pointer, the keys and the zoom animation. It asks its owner to zoom, because
// the owner keeps the browser's history.

const ZOOM_MILLISECONDS = 160;
/** Rows kept in sight above and below a box that is scrolled to. */
const CONTEXT_ROWS = 3;

/**
 * @typedef {object} FlameEvents
 * @property {(box: Box) => void} zoom
 * @property {(box: Box | null, x: number, y: number) => void} hover The mouse or the keyboard is on a box.
 * @property {(box: Box) => void} select The keyboard has moved to a box.
 */

class Flame {
  #scroller;
  #extent;
  #canvas;
  #painter;
  #isUpward;
  #events;
  #display;
  #layout;
  /** @type {Box | null} */
  #outlined = null;
  /** @type {{x: number, y: number} | null} Null while the mouse is elsewhere or the keyboard is in use. */
  #pointer = null;
  /** @type {{from: Layout, began: number} | null} */
  #animation = null;
  #scheduled = false;

  /**
   * @param {HTMLElement} scroller Holds an element that holds a canvas. With the class "upward", row 0 is the lowest.
   * @param {Display} display
   * @param {Tree} tree
   * @param {FlameEvents} events
   */
  constructor(scroller, display, tree, events) {
    this.#scroller = scroller;
    this.#extent = /** @type {HTMLElement} */ (scroller.firstElementChild);
    this.#canvas = /** @type {HTMLCanvasElement} */ (this.#extent.firstElementChild);
    this.#isUpward = scroller.classList.contains("upward");
    this.#painter = new Painter(this.#canvas, this.#isUpward);
    this.#display = display;
    this.#events = events;
    this.#layout = new Layout(tree, tree.top, 0);

    new ResizeObserver(() => this.#resize()).observe(scroller);
    this.#watchPixelRatio();
    scroller.addEventListener("scroll", () => this.#refresh());
    scroller.addEventListener("keydown", (event) => this.onKey(event));
    scroller.addEventListener("focus", () => {
      if (scroller.matches(":focus-visible") && !this.#pointer) this.#outlined ??= this.focus;
      this.schedulePaint();
    });
    scroller.addEventListener("blur", () => this.#pointer || this.#hover(null));
    // A finger gets no tooltip, which would stay and cover much of a small screen. The status line has the figures.
    this.#canvas.addEventListener("pointermove", ({ x, y, pointerType }) => pointerType === "touch" || this.#hover({ x, y }));
    this.#canvas.addEventListener("pointerleave", () => this.#hover(null));
    this.#canvas.addEventListener("click", ({ x, y }) => this.#zoom(this.#boxAt(x, y)));
  }

  get tree() {
    return this.#layout.tree;
  }

  /** The box that is zoomed to. */
  get focus() {
    return this.#layout.focus;
  }

  /** The box that the mouse or the keyboard is on. */
  get outlined() {
    return this.#outlined;
  }

  get width() {
    return this.#painter.width;
  }

  /** How far the first row is scrolled out of sight. An upward graph's scrollTop is negative. */
  get #scroll() {
    return Math.abs(this.#scroller.scrollTop);
  }

  set #scroll(distance) {
    this.#scroller.scrollTop = Math.max(distance, 0) * (this.#isUpward ? -1 : 1);
  }

  takeKeys() {
    this.#scroller.focus({ preventScroll: true });
  }

  /** Call this before it is hidden, since a hidden element gets no event when the mouse leaves. */
  leave() {
    this.#hover(null);
  }

  /**
   * @param {Tree} tree
   * @param {Box} focus The box to zoom to.
   */
  show(tree, focus) {
    const from = this.#layout;
    const isSameTree = from.tree === tree;
    const animate = isSameTree && focus !== from.focus && !matchMedia("(prefers-reduced-motion)").matches;
    // Rows are laid out down to the scroll position. Scrolling up first avoids that work for a much wider graph.
    if (!isSameTree) this.#scroll = 0;
    else if (focus.depth * ROW_HEIGHT < this.#scroll) this.#scrollTo(focus);
    this.#layOut(tree, focus);
    this.#animation = animate ? { from, began: performance.now() } : null;
    this.#scrollTo(focus);
    this.#hover(this.#pointer);
    this.#refresh();
    if (!this.#pointer && document.activeElement === this.#scroller) this.#outlined = focus;
  }

  /**
   * Scrolls to a box that is wide enough to be drawn, and puts the keyboard on it.
   * @param {Box} box
   */
  reveal(box) {
    this.#pointer = null;
    this.#outlined = box;
    this.#extendLayout(box.depth * ROW_HEIGHT);
    this.#scrollTo(box);
    this.#refresh();
  }

  /**
   * @param {Tree} tree
   * @param {Box} focus
   */
  #layOut(tree, focus) {
    this.#painter.resize(this.#extent.clientWidth, this.#scroller.clientHeight);
    this.#layout = new Layout(tree, focus, this.#painter.width);
    this.#extendLayout(focus.depth * ROW_HEIGHT);
  }

  /**
   * Lays out rows beyond the visible ones, so that the scroll bar ends only where the graph does.
   * @param {number} wanted A scroll position that must be possible too.
   */
  #extendLayout(wanted) {
    const top = Math.max(this.#scroll, wanted);
    this.#layout.extend(Math.ceil((top + this.#painter.height) / ROW_HEIGHT) + 2 * CONTEXT_ROWS);
    this.#extent.style.height = `${(this.#layout.rows.length + 1) * ROW_HEIGHT}px`;
  }

  #resize() {
    if (this.#scroller.clientWidth === 0) return;
    this.#layOut(this.tree, this.focus);
    if (this.#pointer) this.#hover(this.#pointer);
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
    this.#extendLayout(0);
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
    this.#painter.paint({ ...this.#display, layout, span, scroll: this.#scroll, outlined: this.#outlined });
  }

  /** @param {Box} box */
  #scrollTo(box) {
    const top = box.depth * ROW_HEIGHT;
    if (top >= this.#scroll && top + 2 * ROW_HEIGHT <= this.#scroll + this.#painter.height) return;
    this.#scroll = top - Math.min(CONTEXT_ROWS * ROW_HEIGHT, this.#painter.height / 2);
  }

  /**
   * @param {number} x In the window.
   * @param {number} y
   */
  #boxAt(x, y) {
    const { left, top, bottom, width } = this.#canvas.getBoundingClientRect();
    const distance = (this.#isUpward ? bottom - y : y - top) + this.#scroll;
    return this.#layout.boxAt(Math.floor(distance / ROW_HEIGHT), (x - left) / width);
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
    this.reveal(box);
    const { left, top } = this.#canvas.getBoundingClientRect();
    const { x, y } = this.#painter.locate(box, this.focus, this.#scroll);
    this.#events.hover(box, left + x, top + y + ROW_HEIGHT / 2);
    this.#events.select(box);
  }

  /** @param {Box | null | undefined} box */
  #zoom(box) {
    if (box) this.#events.zoom(box);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    // Alt with an arrow is the browser's back and forward.
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const box = this.#outlined ?? this.focus;
    const [up, down] = this.#isUpward ? /** @type {const} */ (["child", "parent"]) : /** @type {const} */ (["parent", "child"]);
    const direction = /** @type {const} */ ({ ArrowUp: up, ArrowDown: down, ArrowLeft: "left", ArrowRight: "right" })[event.key];
    if (direction) this.#select(this.#layout.neighbour(box, direction) ?? box);
    else if (event.key === "Enter") this.#zoom(box);
    else if (event.key === "Backspace") this.#zoom(this.#layout.neighbour(this.focus, "parent"));
    else return;
    event.preventDefault();
  }
}
