/// <reference path="../common.js" />
// The frame with the flame graph. user/web/viewer/address.js describes the messages by which its state is exchanged.

const MESSAGE_TYPE = "krait-view";

export class Graph {
  #frame = /** @type {HTMLIFrameElement} */ (document.getElementById("graph"));
  #blobUrl = "";
  /** @type {string | null} The viewer's state, or null while no viewer has loaded. */
  #fragment = null;

  /** @param {(fragment: string, continues: boolean) => void} changed Called when the user changes the viewer's state. */
  constructor(changed) {
    addEventListener("message", ({ source, data }) => {
      if (source !== this.#frame.contentWindow || data?.type !== MESSAGE_TYPE) return;
      this.#fragment = String(data.fragment);
      changed(this.#fragment, Boolean(data.replace));
    });
  }

  /**
   * Each graph gets a new frame. A frame that navigates adds a step to the history.
   * @param {Blob} page
   * @param {string} fragment
   */
  async show(page, fragment) {
    const frame = this.#replaceFrame(URL.createObjectURL(page), fragment);
    await new Promise((resolve) => frame.addEventListener("load", resolve));
    if (frame === this.#frame) this.#fragment = fragment;
    this.style();
  }

  clear() {
    this.#replaceFrame("", "");
  }

  /** @param {string} fragment */
  restore(fragment) {
    if (this.#fragment === null || this.#fragment === fragment) return;
    this.#fragment = fragment;
    this.#frame.contentWindow?.postMessage({ type: MESSAGE_TYPE, fragment }, "/");
  }

  /** Hides the viewer's header, which would repeat this page's, and sets the viewer's theme through its own button. */
  style() {
    const inside = this.#frame.contentDocument;
    inside?.querySelector("header")?.setAttribute("hidden", "");
    if (inside?.documentElement.dataset.theme !== currentTheme()) inside?.getElementById("theme")?.click();
  }

  /**
   * @param {string} blobUrl The frame is hidden if this is "".
   * @param {string} fragment
   */
  #replaceFrame(blobUrl, fragment) {
    const frame = Object.assign(element("iframe", ""), { id: this.#frame.id, title: this.#frame.title, hidden: !blobUrl });
    // An empty fragment names the top of the frame, and the browser would scroll this page there.
    if (blobUrl) frame.src = fragment ? `${blobUrl}#${fragment}` : blobUrl;
    URL.revokeObjectURL(this.#blobUrl);
    this.#frame.replaceWith(frame);
    [this.#frame, this.#blobUrl, this.#fragment] = [frame, blobUrl, null];
    return frame;
  }
}
