/// <reference path="../common.js" />
// The button that downloads what the graph shows. While the agent works on that, it shows the progress and cancels.

import { explainFailure, isUnanswered } from "./requests.js";
import { localTime } from "./text.js";

/** @typedef {{query: string, subject: string, since: number}} Offer `subject` and `since` make the file's name. */

export class Download {
  /** Why the latest download failed, or "". */
  remark = "";
  #button = byId("download");
  #label = this.#button.textContent;
  #loader;
  /** @type {Offer | null} */
  #offer = null;
  /** @type {AbortController | null} */
  #running = null;

  /** @param {import("./loader.js").Loader} loader */
  constructor(loader) {
    this.#loader = loader;
    this.#button.addEventListener("click", () => (this.#running ? this.#running.abort() : this.#offer && void this.#run(this.#offer)));
  }

  /** @param {Offer | null} offer */
  offer(offer) {
    this.#offer = offer;
    this.#button.disabled = !offer && !this.#running;
  }

  /** @param {Offer} offer */
  async #run({ query, subject, since }) {
    const { signal } = (this.#running = new AbortController());
    this.remark = "";
    try {
      const profile = await this.#loader.query(`profile?${query}&format=pprof`, signal, (progress) => {
        const share = typeof progress === "object" && progress.total ? ` at ${Math.floor((100 * progress.done) / progress.total)}%` : "";
        this.#button.textContent = `Cancel${share || " download"}`;
      });
      const name = `krait-${subject.replace(/[^\p{L}\p{N}_.-]+/gu, "_")}-${localTime(since).replace(/[-:]/g, "")}.pb.gz`;
      const link = Object.assign(element("a", ""), { href: URL.createObjectURL(profile), download: name });
      link.click();
      URL.revokeObjectURL(link.href);
    } catch (error) {
      // The page says by itself that the agent does not answer, and only for as long as that is true.
      if (!signal.aborted) this.remark = `Nothing was downloaded. ${isUnanswered(error) ? "" : explainFailure(error)}`.trim();
    }
    this.#running = null;
    this.#button.textContent = this.#label;
    this.offer(this.#offer);
    // If the agent has restarted, it may have other windows than the graph shows, and this reloads the graph.
    await this.#loader.poll();
  }
}
