// The boxes of a flame graph, made when they are first needed. The whole inverted tree has up to stacks x depth boxes,
// which can be hundreds of millions even if the upright tree is small.

/**
 * @typedef {{func: number, line: number} | {from: number, to: number}} Step To a child, or to a group of them.
 * @typedef {Step[]} Path Leads from the root to a box.
 *
 * @typedef {object} Scope What a graph shows while it is zoomed to a box.
 * @property {number[]} leaves The node in which each of its stacks ends.
 * @property {number[]} starts For each of those, the innermost node that is shown.
 * @property {Uint8Array} isShown By node: whether it is in the box or beyond it.
 */

/** Its total is its width. */
class Box extends Amount {
  /** The left edge, in the profile's unit. */
  start = 0;
  /** Only of a box without a frame. */
  name = "";
  /** @type {{from: number, to: number} | null} A group stands for these children of its parent, which are too narrow. */
  group = null;
  /** @type {number[]} The nodes of the Stacks that it stands for. In an upright tree there is one. */
  nodes = [];
  /** @type {Amount[]} In an inverted tree, how much of the width comes through each of them. */
  weights = [];
  /** @type {Box[] | null} Null until asked for. */
  children = null;

  /**
   * @param {Frame | null} frame Null for the root, and for a group.
   * @param {Box | null} parent
   */
  constructor(frame, parent) {
    super();
    this.frame = frame;
    this.parent = parent;
    /** @type {number} Its row. */
    this.depth = parent ? parent.depth + 1 : 0;
  }
}

/** @param {Box} box */
const boxName = (box) => box.frame?.func.name ?? box.name;

/**
 * The box itself, or those that a group stands for.
 * @param {Box} box
 */
const membersOf = (box) => (box.group && box.parent?.children?.slice(box.group.from, box.group.to)) ?? [box];

/** @param {Box} box */
function pathFromRoot(box) {
  /** @type {Path} */
  const path = [];
  for (let at = box; at.parent; at = at.parent) {
    path.push(at.group ?? { func: at.frame?.func.id ?? 0, line: at.frame?.line ?? 0 });
  }
  return path.reverse();
}

class Tree {
  #root = new Box(null, null);

  /**
   * @param {Stacks} stacks
   * @param {boolean} inverted
   * @param {string | null} rootName Null hides the root, for a tree in which it has only one child.
   */
  constructor(stacks, inverted, rootName) {
    this.stacks = stacks;
    this.inverted = inverted;
    /** Nodes visited so far, for callers that work to a budget. */
    this.work = 0;
    stacks.total.at(0, this.#root);
    this.#root.nodes.push(0);
    this.#root.name = rootName ?? "";
    this.#root.depth = rootName === null ? -1 : 0;
    /** The box in the first row. */
    this.top = rootName === null ? this.children(this.#root)[0] : this.#root;
  }

  /**
   * Widest first, so that those too narrow to draw are all at the end.
   * @param {Box} box
   */
  children(box) {
    if (box.children) return box.children;
    box.children = (this.inverted ? this.#callers(box) : this.#callees(box)).sort((a, b) => b.total - a.total);
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      start += child.total;
    }
    return box.children;
  }

  /** @param {Box} box */
  #callees(box) {
    const { stacks } = this;
    const children = [];
    for (let node = stacks.firstChild[box.nodes[0]]; node; node = stacks.nextSibling[node]) {
      const child = new Box(stacks.frameAt(node), box);
      stacks.total.at(node, child);
      child.nodes = [node];
      children.push(child);
    }
    this.work += children.length;
    return children;
  }

  /**
   * The root's children are the frames in which stacks end.
   * @param {Box} box
   */
  #callers(box) {
    const { stacks } = this;
    /** @type {Map<number, Amount>} */
    const weights = new Map();
    if (box === this.#root) {
      for (const node of this.#leaves()) weights.set(node, stacks.self.at(node));
    } else {
      box.nodes.forEach((node, i) => {
        const caller = stacks.parent[node];
        if (caller) weights.set(caller, weights.get(caller)?.add(box.weights[i]) ?? box.weights[i]);
      });
    }
    // If these were kept for every row, they would take memory in proportion to stacks x depth.
    box.nodes.length = box.weights.length = 0;
    this.work += weights.size;

    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    for (const [node, weight] of weights) {
      let child = byFrame.get(stacks.frame[node]);
      if (child) {
        child.nodes.push(node);
        child.weights.push(weight);
      } else {
        byFrame.set(stacks.frame[node], (child = new Box(stacks.frameAt(node), box)));
        // Most boxes stand for one node, and an array that has grown takes several times the memory.
        [child.nodes, child.weights] = [[node], [weight]];
      }
      child.add(weight);
    }
    return [...byFrame.values()];
  }

  #leaves() {
    const { self, size } = this.stacks;
    const leaves = [];
    for (let node = 1; node < size; node++) if (self.total[node] > 0) leaves.push(node);
    return leaves;
  }

  /**
   * One box for the parent's children from the index `from` to before `to`.
   * @param {Box} parent
   * @param {number} from
   * @param {number} to
   */
  group(parent, from, to) {
    const members = this.children(parent).slice(from, to);
    const box = new Box(null, parent);
    for (const member of members) box.add(member);
    box.start = members[0].start;
    box.name = formatPlural(members.length, "narrow frame", "narrow frames");
    box.group = { from, to: from + members.length };
    box.children = [];
    return box;
  }

  /** @param {Box} box */
  pathTo(box) {
    return box === this.top ? [] : pathFromRoot(box);
  }

  /**
   * Follows a path as far as it goes. Another line of the same function will do, so that a zoom survives when lines
   * are merged or split.
   * @param {Path} path
   */
  find(path) {
    let box = this.#root;
    for (const step of path) {
      const children = this.children(box);
      if ("from" in step) {
        if (box.depth >= 0 && step.from < Math.min(step.to, children.length)) return this.group(box, step.from, step.to);
        break;
      }
      const calls = children.filter((child) => child.frame?.func.id === step.func);
      if (calls.length === 0) break;
      box = calls.find((child) => child.frame?.line === step.line) ?? calls[0];
    }
    return box.depth < 0 ? this.top : box;
  }

  /**
   * @param {Box} box
   * @returns {Scope}
   */
  scope(box) {
    const { parent, size } = this.stacks;
    const isShown = new Uint8Array(size);
    if (this.inverted) {
      const { leaves, starts } = this.#stacksThrough(box);
      for (const node of starts) isShown[node] = 1;
      for (let node = size - 1; node > 0; node--) isShown[parent[node]] |= isShown[node];
      return { leaves, starts, isShown };
    }
    for (const member of membersOf(box)) isShown[member.nodes[0]] = 1;
    for (let node = 1; node < size; node++) isShown[node] |= isShown[parent[node]];
    const leaves = this.#leaves().filter((node) => isShown[node]);
    return { leaves, starts: leaves, isShown };
  }

  /**
   * The stacks of a box in an inverted tree, and the node of each that is in the box's row.
   * @param {Box} box
   */
  #stacksThrough(box) {
    const { parent, frame } = this.stacks;
    const rows = [];
    for (let at = box; at.parent; at = at.parent) rows.push(new Set(membersOf(at).map((member) => member.frame?.id)));
    const leaves = this.#leaves();
    const starts = leaves.slice();
    rows.reverse().forEach((frames, row) => {
      let kept = 0;
      for (let i = 0; i < leaves.length; i++) {
        const node = row === 0 ? starts[i] : parent[starts[i]];
        if (!node || !frames.has(frame[node])) continue;
        leaves[kept] = leaves[i];
        starts[kept++] = node;
      }
      leaves.length = starts.length = kept;
    });
    return { leaves, starts };
  }
}
