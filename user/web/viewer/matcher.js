// Which frames a query matches. Case is ignored. A frame matches by its name, its file or its whole text, so that ^ and
// $ can anchor a pattern to any of the three.
//
// A regular expression can take longer than anyone will wait, and a thread cannot interrupt its own match. So those run
// in a worker, which is ended when the query changes or its time is up.

const PATIENCE_MILLISECONDS = 300;
const PATTERN_MILLISECONDS = 5000;

/**
 * @typedef {object} Matching
 * @property {Uint8Array | null} frames By frame: whether it matches. Null if there is no answer.
 * @property {string} note Why there is none, or "" if there is no query.
 * @property {boolean} isProblem
 */

/** @type {Matching} */
const NO_QUERY = { frames: null, note: "", isProblem: false };

/**
 * @param {string} query
 * @returns {(frame: Frame) => boolean}
 */
function textMatcher(query) {
  const needle = query.toLowerCase();
  return (frame) => frameText(frame).toLowerCase().includes(needle);
}

/** The worker's program. It is sent as text, so it can use nothing else from the page. */
function matchInWorker() {
  /** @type {string[][]} */
  let texts = [];
  addEventListener("message", ({ data }) => {
    if (data instanceof RegExp) postMessage(Uint8Array.from(texts, (own) => Number(own.some((text) => data.test(text)))));
    else texts = data;
  });
}

class Matcher {
  matching = NO_QUERY;
  /** Whether `matching` still waits for the worker. */
  isBusy = false;
  #frames;
  #changed;
  #asked = "";
  /** @type {Worker | null} */
  #worker = null;
  /** @type {string | undefined} */
  #program;
  /** @type {number[]} */
  #timers = [];

  /**
   * @param {Frame[]} frames
   * @param {() => void} changed Called when `matching` changes after ask() has returned.
   */
  constructor(frames, changed) {
    this.#frames = frames;
    this.#changed = changed;
  }

  /** @param {State} state */
  ask({ search, isRegex, picked }) {
    const question = JSON.stringify([search, isRegex, picked]);
    if (question === this.#asked) return;
    this.#asked = question;
    this.#stop();
    const matches = textMatcher(search);
    if (picked !== NO_FUNCTION) this.#answer(Uint8Array.from(this.#frames, ({ id }) => Number(id === picked)));
    else if (!search) this.matching = NO_QUERY;
    else if (isRegex) this.#start(search);
    else this.#answer(Uint8Array.from(this.#frames, (frame) => Number(matches(frame))));
  }

  /**
   * All the lines of a function that matches do so too.
   * @param {Uint8Array} frames
   */
  #answer(frames) {
    for (const { id, func } of this.#frames) frames[id] |= frames[func.id];
    this.matching = { ...NO_QUERY, frames };
  }

  /** @param {string} query */
  #start(query) {
    let pattern;
    try {
      // A leading .* changes no result, and each one multiplies the time by the length of the text.
      pattern = new RegExp(query.replace(/^(?:\.\*(?![?*+{]))+/, ""), "i");
    } catch {
      this.matching = { frames: null, note: "Not a valid regular expression", isProblem: true };
      return;
    }
    this.isBusy = true;
    (this.#worker ??= this.#newWorker()).postMessage(pattern);
    const excuse = () => {
      this.matching = { ...NO_QUERY, note: "Searching\u2026" };
      this.#changed();
    };
    const giveUp = () => {
      this.#stop();
      this.matching = { frames: null, note: "This regular expression takes too long", isProblem: true };
      this.#changed();
    };
    this.#timers = [setTimeout(excuse, PATIENCE_MILLISECONDS), setTimeout(giveUp, PATTERN_MILLISECONDS)];
  }

  #newWorker() {
    this.#program ??= URL.createObjectURL(new Blob([`(${matchInWorker})()`], { type: "text/javascript" }));
    const worker = new Worker(this.#program);
    const texts = this.#frames.map((frame) => [frame.line ? "" : frame.func.name, frameSource(frame), frameText(frame)]);
    worker.postMessage(texts.map((own) => own.filter(Boolean)));
    worker.addEventListener("message", ({ data }) => {
      if (worker !== this.#worker) return;
      this.isBusy = false;
      this.#stop();
      this.#answer(data);
      this.#changed();
    });
    return worker;
  }

  /** An idle worker is kept, since it has the texts. */
  #stop() {
    for (const timer of this.#timers) clearTimeout(timer);
    if (!this.isBusy) return;
    this.isBusy = false;
    this.#worker?.terminate();
    this.#worker = null;
  }
}
