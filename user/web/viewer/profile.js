// The embedded profile and its sums. Stacks can be deeper than JavaScript's call stack, so nothing here recurses. A
// parent comes before its children, which makes a forward loop top-down and a backward loop bottom-up.

/**
 * @typedef {"process" | "python" | "cython" | "native" | "kernel" | "marker"} Kind
 *
 * @typedef {object} ProfileData What krait writes into the page.
 * @property {string} title
 * @property {[string, string][]} facts
 * @property {"cpu" | "traced" | "wall" | "off_cpu"} measure
 * @property {string} unit What the values count: "samples", or a step of the sample type such as "microseconds".
 * @property {number} unit_ns The time that one unit stands for; 0 if that is not known, or is not a time.
 * @property {[number, string]} [unit_amount] What one unit stands for if that is not a time, as [0.5, "MiB"].
 * @property {string} [filter] What a filtered profile holds, and how much of the whole that is.
 * @property {string} [compared_in] The unit of a comparison (comparison.js), whose nodes have a `base`.
 * @property {[Kind, string, string][]} functions Kind, name, and file or module ("" for none).
 * @property {[number, number][]} frames Function and line (0 for none).
 * @property {{parent: number[], frame: number[], self: number[], base?: number[]}} nodes A prefix tree; a root's
 *   parent is -1.
 *
 * @typedef {object} Func
 * @property {number} id
 * @property {Kind} kind
 * @property {string} name
 * @property {string} file
 * @property {number} self
 * @property {number} total Counts a stack once, however often the function is in it.
 * @property {number} waiting The part of the total that ends in a marker of waiting.
 * @property {number} baseSelf
 * @property {number} baseTotal
 * @property {number} own Self time and, in a comparison, that of the native code which a Python function calls.
 * @property {number} baseOwn
 *
 * @typedef {{func: Func, line: number}} Frame
 */

/** @param {Func} func */
const isPythonCode = ({ kind }) => kind === "python" || kind === "cython";

/** @param {Frame} frame */
const frameSource = ({ func, line }) => (func.file && line ? `${func.file}:${line}` : func.file);

/**
 * The text that the frame has in krait's other formats.
 * @param {Frame} frame
 */
function frameText(frame) {
  const { kind, name, file } = frame.func;
  if (kind === "kernel") return `${name}_[k]`;
  return file ? `${name} (${frameSource(frame)})` : name;
}

/** A prefix tree in flat arrays. Node 0 stands above the profile's roots and has no frame. */
class Stacks {
  /**
   * @param {ProfileData["nodes"]} nodes
   * @param {Frame[]} frames
   * @param {(frame: number) => number} rename Gives an index into `frames`. Siblings that get the same one merge.
   */
  constructor(nodes, frames, rename) {
    const capacity = nodes.parent.length + 1;
    this.frames = frames;
    this.size = 1;
    this.parent = new Int32Array(capacity);
    this.frame = new Int32Array(capacity);
    this.self = new Float64Array(capacity);
    this.baseSelf = new Float64Array(capacity);
    this.#merge(nodes, rename);

    this.total = this.self.slice();
    this.baseTotal = this.baseSelf.slice();
    this.waiting = this.self.map((self, node) => (self && waitOf(this.frameAt(node).func) ? self : 0));
    /** 0 ends a list of children. Nodes without any time are in no list. */
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      if (this.total[node] === 0) continue;
      const parent = this.parent[node];
      this.total[parent] += this.total[node];
      this.baseTotal[parent] += this.baseTotal[node];
      this.waiting[parent] += this.waiting[node];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  /**
   * @param {ProfileData["nodes"]} nodes
   * @param {(frame: number) => number} rename
   */
  #merge(nodes, rename) {
    const merged = new Int32Array(nodes.parent.length);
    /** @type {Map<number, number>} */
    const known = new Map();
    for (let i = 0; i < merged.length; i++) {
      const parent = nodes.parent[i] < 0 ? 0 : merged[nodes.parent[i]];
      const frame = rename(nodes.frame[i]);
      const key = parent * this.frames.length + frame;
      let node = known.get(key);
      if (node === undefined) {
        node = this.size++;
        known.set(key, node);
        this.parent[node] = parent;
        this.frame[node] = frame;
      }
      this.self[node] += nodes.self[i];
      this.baseSelf[node] += nodes.base?.[i] ?? 0;
      merged[i] = node;
    }
  }

  /** @param {number} node */
  frameAt(node) {
    return this.frames[this.frame[node]];
  }
}

class Profile {
  #data;
  #nodes;
  #byLine;
  /** @type {Stacks | undefined} */
  #byFunction;

  /**
   * @param {ProfileData} data
   * @param {Part} [part]
   */
  constructor(data, part = "all") {
    this.#data = data;
    this.measure = data.measure;
    this.title = data.title;
    this.facts = data.facts;
    this.isFiltered = data.filter !== undefined;
    /** The name of the box that holds everything, which is "all" only if nothing is left out. */
    this.rootName = data.filter ? data.filter + (part === "all" ? "" : `; of that, ${part}`) : part;
    this.comparison = data.compared_in === undefined ? null : new Comparison(data.compared_in);
    /** @type {Func[]} */
    this.functions = data.functions.map(([kind, name, file], id) => {
      return { id, kind, name, file, self: 0, total: 0, waiting: 0, baseSelf: 0, baseTotal: 0, own: 0, baseOwn: 0 };
    });
    const frames = data.frames.map(([id, line]) => ({ func: this.functions[id], line }));
    this.#nodes = part === "all" ? data.nodes : onlyPart(data.nodes, frames, part);
    this.#byLine = new Stacks(this.#nodes, frames, (frame) => frame);
    this.total = this.#byLine.total[0];
    this.waiting = this.#byLine.waiting[0];
    /** Whether some of the time is waiting and some is running, so that boxes have to say how much is which. */
    this.isMixed = this.measure === "wall" && !this.comparison && this.waiting > 0 && this.waiting < this.total;
    this.#sumFunctions();
    if (this.comparison) this.#sumOwnTimes();
  }

  /** When a Python function gets slower, most of the extra time is self time of the native functions that it calls. */
  #sumOwnTimes() {
    const stacks = this.#byLine;
    /** @type {(Func | null)[]} The innermost Python or Cython function of each stack. */
    const owners = [null];
    for (let node = 1; node < stacks.size; node++) {
      const { func } = stacks.frameAt(node);
      const owner = isPythonCode(func) ? func : owners[stacks.parent[node]];
      owners.push(owner);
      for (const charged of owner && owner !== func ? [owner, func] : [func]) {
        charged.own += stacks.self[node];
        charged.baseOwn += stacks.baseSelf[node];
      }
    }
  }

  /** Walks depth first, so that only the outermost call of a recursion adds to the function's total. */
  #sumFunctions() {
    const stacks = this.#byLine;
    const openCalls = new Int32Array(this.functions.length);
    let node = stacks.firstChild[0];
    while (node) {
      const { func } = stacks.frameAt(node);
      func.self += stacks.self[node];
      func.baseSelf += stacks.baseSelf[node];
      if (openCalls[func.id]++ === 0) {
        func.total += stacks.total[node];
        func.waiting += stacks.waiting[node];
        func.baseTotal += stacks.baseTotal[node];
      }
      let next = stacks.firstChild[node];
      for (; !next && node; node = stacks.parent[node]) {
        openCalls[stacks.frameAt(node).func.id]--;
        next = stacks.nextSibling[node];
      }
      node = next;
    }
  }

  /** @param {Part} part */
  only(part) {
    return part === "all" ? this : new Profile(this.#data, part);
  }

  /** @param {boolean} mergeLines */
  stacks(mergeLines) {
    if (!mergeLines) return this.#byLine;
    return (this.#byFunction ??= new Stacks(
      this.#nodes,
      this.functions.map((func) => ({ func, line: 0 })),
      (frame) => this.#data.frames[frame][0],
    ));
  }

  /** @param {number} value */
  share(value) {
    return formatShare(value, this.total);
  }

  /**
   * Formats a value in the unit of the sample type, or as a count of samples if their period is not known.
   * @param {number} value
   */
  amount(value) {
    const { unit_ns, unit_amount } = this.#data;
    if (unit_amount) return `${formatAmount(value * unit_amount[0])} ${unit_amount[1]}`;
    return unit_ns ? formatTime(value * unit_ns) : formatPlural(value, "sample", "samples");
  }

  /**
   * The amount, then the samples if the profile counts them: any other unit would only repeat the amount.
   * @param {number} value
   */
  amounts(value) {
    const { unit, unit_ns, unit_amount } = this.#data;
    const samples = unit === "samples" && (unit_ns || unit_amount) ? [formatPlural(value, "sample", "samples")] : [];
    return [this.amount(value), ...samples];
  }
}
