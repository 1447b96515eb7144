// The boxes that are wide enough to draw at one zoom, row by row.

const ROW_HEIGHT = 20;
const MIN_BOX_WIDTH = 0.75;
/** The work spent on rows below the window. It is enough to give most graphs their final scroll bar at once. */
const LOOKAHEAD_WORK = 30000;
/** Where the members of a group are still too narrow when it fills the width, they make about this many groups. */
const GROUPS_IN_GROUP = 10;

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
    this.rows = [[]];
    if (focus.group && focus.parent) this.#addChildren(this.rows[0], focus.parent, focus.group);
    else this.rows[0].push(focus);
    for (let box = focus.parent; box && box.depth >= 0; box = box.parent) this.rows.push([box]);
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
      /** @type {Box[]} */
      const row = [];
      for (const parent of this.rows[this.rows.length - 1]) this.#addChildren(row, parent, null);
      budget -= row.length + this.tree.work - before;
      if (row.length > 0) this.rows.push(row);
      else this.#complete = true;
    }
  }

  /**
   * A gap would look like the parent's self time, so children that are too narrow share a box.
   * @param {Box[]} row
   * @param {Box} parent
   * @param {Box["group"]} group Which of the children, if not all.
   */
  #addChildren(row, parent, group) {
    const children = this.tree.children(parent);
    const end = group?.to ?? children.length;
    const groupTotal = group ? this.focus.total / GROUPS_IN_GROUP : Infinity;
    let from = group?.from ?? 0;
    while (from < end && children[from].total >= this.#minTotal) row.push(children[from++]);
    for (let to = from; from < end; from = to) {
      let total = 0;
      while (to < end && total < groupTotal) total += children[to++].total;
      if (total >= this.#minTotal) row.push(this.tree.group(parent, from, to));
    }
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
   * The box next to another, if there is one. A group that is zoomed to is not drawn, and leads to its first member.
   * @param {Box} box
   * @param {"parent" | "child" | "left" | "right"} direction
   * @returns {Box | undefined}
   */
  neighbour(box, direction) {
    if (direction === "parent") return this.rows[box.depth - 1]?.find((above) => above === box.parent);
    this.extend(box.depth + 2);
    const row = this.rows[box.depth] ?? [];
    const index = row.findIndex(({ start, total }) => start === box.start && total === box.total);
    if (index < 0) return row[0];
    if (direction === "child") return this.rows[box.depth + 1]?.find((below) => below.parent === box);
    return row[index + (direction === "left" ? -1 : 1)];
  }
}
