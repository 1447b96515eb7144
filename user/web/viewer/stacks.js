// A tree of stacks in flat arrays, and the trees that are derived from one. Stacks can be deeper than JavaScript's call
// stack, so nothing here recurses. A parent comes before its children, which makes a forward loop top-down and a
// backward loop bottom-up.

/** Node 0 stands above the profile's roots and has no frame. */
class Stacks {
  /** @type {{amounts: Amounts, isRow: Uint8Array} | undefined} */
  #own;

  /**
   * @param {Frame[]} frames
   * @param {number} capacity The most nodes that `fill` makes.
   * @param {(intern: (parent: number, frame: number) => number, self: Amounts) => void} fill Adds the stacks.
   */
  constructor(frames, capacity, fill) {
    this.frames = frames;
    this.size = 1;
    this.parent = new Int32Array(capacity + 1);
    this.frame = new Int32Array(capacity + 1);
    /** The time of the stacks that end in each node. */
    this.self = new Amounts(capacity + 1);
    /** @type {Map<number, number>} */
    const known = new Map();
    fill((parent, frame) => {
      let node = known.get(parent * frames.length + frame);
      if (node !== undefined) return node;
      known.set(parent * frames.length + frame, (node = this.size++));
      this.parent[node] = parent;
      this.frame[node] = frame;
      return node;
    }, this.self);

    this.total = new Amounts(this.size);
    /** 0 ends a list of children. Nodes without any time are in no list. */
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total.add(node, this.self, node);
      if (this.total.total[node] === 0) continue;
      this.total.add(parent, this.total, node);
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  /** @param {number} node */
  frameAt(node) {
    return this.frames[this.frame[node]];
  }

  /**
   * Whether the node stays in a view without native frames. user/profile/views.c has the same rule.
   * @param {number} node
   */
  #isPythonLevel(node) {
    const { func } = this.frameAt(node);
    return func.kind === "marker" ? func.marks_work || this.#isOutermost(node) : !isNativeCode(func);
  }

  /** @param {number} node */
  #isOutermost(node) {
    return !this.parent[node] || this.frameAt(this.parent[node]).func.kind === "process";
  }

  /**
   * Self time as the terminal's tables count it. That of a Python function or a builtin includes the native code that
   * it calls, and its waiting. That of any other function includes the unnamed frames that it calls. `isRow` is 0 for
   * those frames and for most markers, which no table lists.
   */
  get own() {
    if (this.#own) return this.#own;
    const amounts = new Amounts(this.size);
    const isRow = new Uint8Array(this.size);
    /** For each node, the nearest one of that sort which is itself or a caller, or else 0. */
    const [python, builtin, named] = [0, 1, 2].map(() => new Int32Array(this.size));
    for (let node = 1; node < this.size; node++) {
      const { func } = this.frameAt(node);
      const parent = this.parent[node];
      const isPythonLevel = this.#isPythonLevel(node);
      python[node] = isPythonLevel ? node : python[parent];
      builtin[node] = isPythonLevel ? 0 : func.is_builtin ? node : builtin[parent];
      named[node] = func.is_unnamed && !this.#isOutermost(node) ? named[parent] : node;
      isRow[node] = Number(isPythonLevel || (isNativeCode(func) && named[node] === node));
      if (this.self.total[node] === 0) continue;
      for (const owner of new Set([node, named[node], builtin[node], python[node]])) amounts.add(owner, this.self, node);
    }
    return (this.#own = { amounts, isRow });
  }

  withoutLines() {
    return new Stacks(this.frames, this.size, (intern, self) => {
      const copies = new Int32Array(this.size);
      for (let node = 1; node < this.size; node++) {
        copies[node] = intern(copies[this.parent[node]], this.frameAt(node).func.id);
        self.add(copies[node], this.self, node);
      }
    });
  }

  /**
   * The stacks that have the function in them, each cut so that it begins with the outermost call. Lines are merged.
   * @param {Func} func
   */
  from(func) {
    return new Stacks(this.frames, this.size, (intern, self) => {
      const copies = new Int32Array(this.size);
      for (let node = 1; node < this.size; node++) {
        const { id } = this.frameAt(node).func;
        if (!copies[this.parent[node]] && id !== func.id) continue;
        copies[node] = intern(copies[this.parent[node]], id);
        self.add(copies[node], this.self, node);
      }
    });
  }

  /**
   * The same stacks, each cut so that it ends in the outermost call.
   * @param {Func} func
   */
  upTo(func) {
    return new Stacks(this.frames, this.size, (intern, self) => {
      const IN_CALL = -1;
      const copies = new Int32Array(this.size).fill(IN_CALL, 1);
      for (let node = 1; node < this.size; node++) {
        if (copies[this.parent[node]] === IN_CALL) continue;
        const { id } = this.frameAt(node).func;
        const copy = intern(copies[this.parent[node]], id);
        if (id === func.id) self.add(copy, this.total, node);
        else copies[node] = copy;
      }
    });
  }
}
