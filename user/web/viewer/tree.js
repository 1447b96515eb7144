// The boxes of a flame graph, made when they are first needed. The whole inverted tree has up to stacks x depth boxes,
// which can be hundreds of millions even if the upright tree is small.

/**
 * @typedef {object} Box
 * @property {Frame | null} frame Null for the root, and for a box that stands for several narrow ones.
 * @property {string} [name] Only of the root.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} start The left edge, in the profile's unit.
 * @property {number} total The width.
 * @property {number} base The part of the width that is the base's, in a comparison.
 * @property {number} waiting The part of the width that ends in a marker of waiting.
 * @property {number[]} nodes The nodes of the Stacks that it stands for.
 * @property {number[]} weights How much of the width comes through each of them.
 * @property {number[]} bases The base's part of each weight.
 * @property {Box[] | null} children Null until asked for.
 *
 * @typedef {[func: number, line: number][]} Path Leads from the root to a box, and fits in the browser's history.
 */

/**
 * @param {Frame | null} frame
 * @param {Box | null} parent
 * @returns {Box}
 */
function newBox(frame, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  const amounts = { start: 0, total: 0, base: 0, waiting: 0 };
  return { frame, parent, depth, ...amounts, nodes: [], weights: [], bases: [], children: null };
}

/** @param {Box} box */
const boxName = (box) => box.frame?.func.name ?? box.name ?? "narrow frames";

/** @param {Box} box */
function pathTo(box) {
  /** @type {Path} */
  const path = [];
  for (let at = box; at.frame && at.parent; at = at.parent) path.push([at.frame.func.id, at.frame.line]);
  return path.reverse();
}

class Tree {
  /** Scratch space, indexed by node and zero between calls. */
  #weights;
  #bases;

  /**
   * @param {Stacks} stacks
   * @param {boolean} inverted
   * @param {string} rootName
   */
  constructor(stacks, inverted, rootName) {
    this.stacks = stacks;
    this.inverted = inverted;
    const amounts = { total: stacks.total[0], base: stacks.baseTotal[0], waiting: stacks.waiting[0] };
    /** @type {Box} */
    this.root = { ...newBox(null, null), ...amounts, name: rootName, nodes: [0] };
    /** Nodes visited so far, for callers that work to a budget. */
    this.work = 0;
    this.#weights = new Float64Array(stacks.size);
    this.#bases = new Float64Array(stacks.size);
  }

  /**
   * Widest first, so that those too narrow to draw are all at the end.
   * @param {Box} box
   */
  children(box) {
    if (box.children) return box.children;
    const nodes = !this.inverted ? this.#callees(box) : box.parent ? this.#callers(box) : this.#innermost();
    this.work += nodes.length;

    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    for (const node of nodes) {
      const frame = this.stacks.frame[node];
      let child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = newBox(this.stacks.frames[frame], box)));
      child.total += this.#weights[node];
      child.base += this.#bases[node];
      child.nodes.push(node);
      child.weights.push(this.#weights[node]);
      child.bases.push(this.#bases[node]);
      this.#weights[node] = this.#bases[node] = 0;
    }

    box.children = [...byFrame.values()].sort((a, b) => b.total - a.total);
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      child.waiting = this.#waitingIn(child, box);
      start += child.total;
    }
    // If these were kept for every row, they would take memory in proportion to stacks x depth.
    box.nodes.length = box.weights.length = box.bases.length = 0;
    return box.children;
  }

  /**
   * In the inverted tree, all the stacks of a box end in the same frame, which is the one in the top row.
   * @param {Box} box
   * @param {Box} parent
   */
  #waitingIn(box, parent) {
    if (!this.inverted) return this.stacks.waiting[box.nodes[0]];
    return (parent.parent ? parent.waiting : waitOf(this.stacks.frameAt(box.nodes[0]).func)) ? box.total : 0;
  }

  // Each of the next three lists the nodes that make up the row below a box, and leaves their widths in #weights.

  /** @param {Box} box */
  #callees(box) {
    const { firstChild, nextSibling, total, baseTotal } = this.stacks;
    const nodes = [];
    for (let node = firstChild[box.nodes[0]]; node; node = nextSibling[node]) {
      nodes.push(node);
      this.#weights[node] = total[node];
      this.#bases[node] = baseTotal[node];
    }
    return nodes;
  }

  #innermost() {
    const { size, self, baseSelf } = this.stacks;
    const nodes = [];
    for (let node = 1; node < size; node++) {
      if (self[node] > 0) nodes.push(node);
      this.#weights[node] = self[node];
      this.#bases[node] = baseSelf[node];
    }
    return nodes;
  }

  /** @param {Box} box */
  #callers(box) {
    const nodes = [];
    for (let i = 0; i < box.nodes.length; i++) {
      const node = this.stacks.parent[box.nodes[i]];
      if (!node) continue;
      if (this.#weights[node] === 0) nodes.push(node);
      this.#weights[node] += box.weights[i];
      this.#bases[node] += box.bases[i];
    }
    return nodes;
  }

  /**
   * The part of a box that has nothing below it.
   * @param {Box} box
   */
  self(box) {
    return this.children(box).reduce((rest, child) => rest - child.total, box.total);
  }

  /** @param {Box} box */
  baseSelf(box) {
    return this.children(box).reduce((rest, child) => rest - child.base, box.base);
  }

  /**
   * Follows a path as far as it goes. Another line of the same function will do, so that a zoom survives when lines
   * are merged or split.
   * @param {Path} path
   */
  find(path) {
    let box = this.root;
    for (const [id, line] of path) {
      const calls = this.children(box).filter((child) => child.frame?.func.id === id);
      if (calls.length === 0) break;
      box = calls.find((child) => child.frame?.line === line) ?? calls[0];
    }
    return box;
  }
}
