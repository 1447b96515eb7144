// Which frames match, how much of the profile they cover, and where they are.

/**
 * Ignores case. Throws a SyntaxError for a malformed regular expression.
 * @param {string} query
 * @param {boolean} isRegex
 * @returns {(frame: Frame) => boolean}
 */
function frameMatcher(query, isRegex) {
  if (isRegex) {
    const pattern = new RegExp(query, "i");
    return (frame) => pattern.test(frameText(frame));
  }
  const needle = query.toLowerCase();
  return (frame) => frameText(frame).toLowerCase().includes(needle);
}

/** One search of one tree. It reads the Stacks, not the boxes, most of which do not exist yet. */
class Matches {
  #tree;
  /** @type {number[]} The matching nodes. */
  #nodes = [];
  /** @type {[node: number, from: number][] | undefined} A match, and the node in the top row that leads to it. */
  #locations;

  /**
   * @param {Tree} tree
   * @param {(frame: Frame) => boolean} matcher
   */
  constructor(tree, matcher) {
    const { frames, frame, parent, self, baseSelf, total, size } = tree.stacks;
    const matching = frames.map(matcher);
    this.#tree = tree;
    this.frames = new Set(frames.filter((_, i) => matching[i]));
    /** The time of the stacks with at least one match in them. */
    this.total = 0;
    this.base = 0;
    /** The match that step() went to last, or -1. */
    this.current = -1;

    const covered = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      if (matching[frame[node]] && total[node] > 0) this.#nodes.push(node);
      else if (!covered[parent[node]]) continue;
      covered[node] = 1;
      this.total += self[node];
      this.base += baseSelf[node];
    }
    /** How many locations step() visits. */
    this.count = tree.inverted ? new Set(this.#nodes.map((node) => frame[node])).size : this.#nodes.length;
  }

  /**
   * Goes to the next or the previous match, wrapping around at the ends. There must be at least one.
   * @param {1 | -1} direction
   * @returns {Path}
   */
  step(direction) {
    const { stacks, inverted } = this.#tree;
    this.#locations ??= inverted ? this.#invertedLocations() : this.#uprightLocations();
    const from = this.current < 0 && direction < 0 ? 0 : this.current;
    this.current = (from + direction + this.count) % this.count;

    const [match, top] = this.#locations[this.current];
    const [inner, end] = inverted ? [top, stacks.parent[match]] : [match, top];
    /** @type {Path} */
    const path = [];
    for (let node = inner; node !== end; node = stacks.parent[node]) {
      const { func, line } = stacks.frameAt(node);
      path.push([func.id, line]);
    }
    return inverted ? path : path.reverse();
  }

  /**
   * Every matching box, widest first.
   * @returns {[number, number][]}
   */
  #uprightLocations() {
    const { total } = this.#tree.stacks;
    return this.#nodes.sort((a, b) => total[b] - total[a]).map((node) => [node, 0]);
  }

  /**
   * A caller appears once below everything it leads to, so each matching frame gets one location: in the top row if it
   * has self time, and otherwise in its heaviest stack.
   * @returns {[number, number][]}
   */
  #invertedLocations() {
    const { frame, parent, self, size } = this.#tree.stacks;
    const heaviest = Int32Array.from({ length: size }, (_, node) => node);
    for (let node = size - 1; node > 0; node--) {
      if (self[heaviest[node]] > self[heaviest[parent[node]]]) heaviest[parent[node]] = heaviest[node];
    }

    /** @type {Map<number, {node: number, self: number}>} */
    const byFrame = new Map();
    for (const node of this.#nodes) {
      let best = byFrame.get(frame[node]);
      if (!best) byFrame.set(frame[node], (best = { node, self: 0 }));
      best.self += self[node];
      if (self[heaviest[node]] > self[heaviest[best.node]]) best.node = node;
    }
    return [...byFrame.values()]
      .sort((a, b) => b.self - a.self || self[heaviest[b.node]] - self[heaviest[a.node]])
      .map((best) => [best.node, best.self > 0 ? best.node : heaviest[best.node]]);
  }
}
