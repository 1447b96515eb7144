// Keeps the page's state in the fragment of its address, so that Back, a reload and a shared link all show the same.
//
// A page in a frame never adds to the history, because its entries would outlive the frame as dead steps of Back. It
// replaces its entry, and leaves the history to a parent of the same origin:
//
// - At each change that the user makes, it posts {type: "krait-view", fragment, replace} to the parent. `fragment` is
//   opaque text without the "#", and is "" for the initial state. `replace` is true if the change continues the last
//   one, as typing does, and so deserves no entry of its own.
// - The parent restores a state by giving a new frame's URL that fragment, or by posting {type: "krait-view", fragment}
//   to a frame that has loaded. Neither is answered with a message.
//
// A fragment refers to functions by their names, so it also applies to another profile of the same program.

const MESSAGE_TYPE = "krait-view";

/** Browsers refuse a page that changes its history too often. The strictest allows 100 changes in 10 seconds. */
const MAX_CHANGES = 90;
const CHANGES_MILLISECONDS = 10_000;

class Address {
  #isFramed = parent !== window;
  /** @type {number[]} When the history was last changed, oldest first. */
  #changes = [];
  #timer = 0;

  /** @param {(fragment: string) => void} restore Called when the browser or the parent has gone to another state. */
  constructor(restore) {
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      restore(this.fragment);
    });
    addEventListener("message", ({ source, origin, data }) => {
      if (!this.#isFramed || source !== parent || origin !== window.origin || data?.type !== MESSAGE_TYPE) return;
      this.#write(String(data.fragment), true);
      restore(String(data.fragment));
    });
  }

  get fragment() {
    return location.hash.slice(1);
  }

  /**
   * @param {string} fragment
   * @param {boolean} replace Replace the newest entry in the history.
   */
  set(fragment, replace) {
    this.#write(fragment, replace || this.#isFramed);
    if (this.#isFramed) parent.postMessage({ type: MESSAGE_TYPE, fragment, replace }, "/");
  }

  /**
   * While a held key causes too many changes, only the last one is written, as soon as that is allowed.
   * @param {string} fragment
   * @param {boolean} replace
   */
  #write(fragment, replace) {
    const now = performance.now();
    clearTimeout(this.#timer);
    this.#changes = this.#changes.filter((time) => now - time < CHANGES_MILLISECONDS);
    if (this.#changes.length >= MAX_CHANGES) {
      this.#timer = setTimeout(() => this.#write(fragment, replace), this.#changes[0] + CHANGES_MILLISECONDS - now);
      return;
    }
    this.#changes.push(now);
    const url = location.href.split("#")[0] + (fragment ? `#${fragment}` : "");
    history[replace ? "replaceState" : "pushState"](null, "", url);
  }
}
