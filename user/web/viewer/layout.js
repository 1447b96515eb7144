// The boxes that are wide enough to draw at one zoom, row by row.

const ROW_HEIGHT = 20;
const MIN_BOX_WIDTH = 0.75;
/** The work spent on rows below the window. It is enough to give most graphs their final scroll bar at once. */
const LOOKAHEAD_WORK = 30000;

class Layout {
  #minTotal;
  #complete = false;

  /**
   * @param {Tree} tree
   * @param {Box} focus The box that fills the width.
   * @param {number} width In CSS pixels.
   */
  constructor(tree, focus, width) {
    this.tree = tree;
    this.#minTotal = (focus.total * MIN_BOX_WIDTH) / Math.max(width, 1);
    this.focus = focus;
    /** @type {Box[][]} Indexed by depth, each from left to right. */
    this.rows = [];
    for (let box = /** @type {Box | null} */ (focus); box; box = box.parent) this.rows.push([box]);
    this.rows.reverse();
  }

  /**
   * Lays out at least `count` rows, if the graph has that many.
   * @param {number} count
   */
  extend(count) {
    if (this.rows.length >= count) return;
    let budget = LOOKAHEAD_WORK;
    while (!this.#complete && (this.rows.length < count || budget > 0)) {
      const before = this.tree.work;
      const row = this.#rowBelow(this.rows[this.rows.length - 1]);
      budget -= row.length + this.tree.work - before;
      if (row.length > 0) this.rows.push(row);
      else this.#complete = true;
    }
  }

  /** @param {Box[]} above */
  #rowBelow(above) {
    const row = [];
    for (const parent of above) {
      const children = this.tree.children(parent);
      for (const child of children) {
        if (child.total >= this.#minTotal) {
          row.push(child);
          continue;
        }
        // A gap would look like the parent's self time, so children that are too narrow share one box.
        const last = children[children.length - 1];
        const total = last.start + last.total - child.start;
        if (total < this.#minTotal) break;
        const narrow = children.slice(children.indexOf(child));
        const base = narrow.reduce((sum, box) => sum + box.base, 0);
        const waiting = narrow.reduce((sum, box) => sum + box.waiting, 0);
        row.push({ ...newBox(null, parent), start: child.start, total, base, waiting, children: [] });
        break;
      }
    }
    return row;
  }

  /**
   * @param {number} depth
   * @param {number} across From 0 at the left edge to 1 at the right.
   */
  boxAt(depth, across) {
    const value = this.focus.start + across * this.focus.total;
    return this.rows[depth]?.find((box) => box.start <= value && value < box.start + box.total) ?? null;
  }

  /**
   * The box that an arrow key leads to, if there is one.
   * @param {Box} box
   * @param {string} key
   * @returns {Box | null | undefined}
   */
  neighbour(box, key) {
    if (key === "ArrowUp") return box.parent;
    this.extend(box.depth + 2);
    if (key === "ArrowDown") return this.rows[box.depth + 1]?.find((below) => below.parent === box);
    const row = this.rows[box.depth];
    return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  }
}
