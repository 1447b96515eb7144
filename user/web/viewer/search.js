// How much of a graph the matching frames cover, and where they are.

/** One search within one box. It reads the Stacks, not the boxes, most of which do not exist yet. */
class Matches {
  #scope;
  /** @type {number[]} The matching nodes. */
  #nodes = [];
  /** @type {[node: number, start: number][] | undefined} A match, and in an inverted tree the node that leads to it. */
  #locations;

  /**
   * @param {Tree} tree
   * @param {Box} box
   * @param {Uint8Array} matching By frame.
   */
  constructor(tree, box, matching) {
    const { frame, parent, self, total, size } = tree.stacks;
    const { leaves, starts, isShown } = (this.#scope = tree.scope(box));
    this.tree = tree;
    this.box = box;
    this.matching = matching;
    /** The match that step() went to last, or -1. */
    this.current = -1;

    const everywhere = [];
    const covered = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      covered[node] = covered[parent[node]];
      if (!matching[frame[node]] || total.total[node] === 0) continue;
      everywhere.push(node);
      if (isShown[node]) this.#nodes.push(node);
      covered[node] |= isShown[node];
    }
    /** The time of the box's stacks that show at least one match. */
    this.amount = new Amount();
    leaves.forEach((leaf, i) => covered[starts[i]] && self.at(leaf, this.amount));

    /** @param {number[]} nodes */
    const countOf = (nodes) => (tree.inverted ? new Set(nodes.map((node) => frame[node])).size : nodes.length);
    /** How many locations step() visits. */
    this.count = countOf(this.#nodes);
    this.countOutside = countOf(everywhere) - this.count;
  }

  /**
   * Goes to the next or the previous match, wrapping around at the ends. There must be at least one.
   * @param {1 | -1} direction
   */
  step(direction) {
    const from = this.current < 0 && direction < 0 ? 0 : this.current;
    this.current = (from + direction + this.count) % this.count;
    return this.locate(this.current);
  }

  /**
   * @param {number} index The widest match is the first.
   * @returns {Box}
   */
  locate(index) {
    const { stacks, inverted } = this.tree;
    this.#locations ??= inverted ? this.#invertedLocations() : this.#uprightLocations();
    const [match, start] = this.#locations[index];
    const [inner, end] = inverted ? [start, stacks.parent[match]] : [match, 0];
    /** @type {Path} */
    const path = [];
    for (let node = inner; node !== end; node = stacks.parent[node]) {
      const { func, line } = stacks.frameAt(node);
      path.push({ func: func.id, line });
    }
    return this.tree.find(inverted ? pathFromRoot(this.box).slice(0, -1).concat(path) : path.reverse());
  }

  /**
   * Every matching box.
   * @returns {[number, number][]}
   */
  #uprightLocations() {
    const { total } = this.tree.stacks.total;
    return this.#nodes.sort((a, b) => total[b] - total[a]).map((node) => [node, node]);
  }

  /**
   * A caller appears once beyond everything it leads to, so each matching frame gets one location: in the first row if
   * it is there, and otherwise in its heaviest stack.
   * @returns {[number, number][]}
   */
  #invertedLocations() {
    const { frame, parent, self, size } = this.tree.stacks;
    const weights = new Float64Array(size);
    this.#scope.leaves.forEach((leaf, i) => (weights[this.#scope.starts[i]] += self.total[leaf]));
    const heaviest = Int32Array.from({ length: size }, (_, node) => node);
    for (let node = size - 1; node > 0; node--) {
      if (weights[heaviest[node]] > weights[heaviest[parent[node]]]) heaviest[parent[node]] = heaviest[node];
    }

    /** @type {Map<number, {node: number, weight: number}>} */
    const byFrame = new Map();
    for (const node of this.#nodes) {
      let best = byFrame.get(frame[node]);
      if (!best) byFrame.set(frame[node], (best = { node, weight: 0 }));
      best.weight += weights[node];
      if (weights[heaviest[node]] > weights[heaviest[best.node]]) best.node = node;
    }
    return [...byFrame.values()]
      .sort((a, b) => b.weight - a.weight || weights[heaviest[b.node]] - weights[heaviest[a.node]])
      .map((best) => [best.node, best.weight > 0 ? best.node : heaviest[best.node]]);
  }
}
