/// <reference path="../common.js" />
// What the page says in words: of a load that is under way, of what was loaded, and of what is wrong.

import { TokenError, explainFailure } from "./requests.js";
import { SECOND, durationText, rangeText, rateText, timeText } from "./text.js";
import { lengthOf } from "./timeline.js";

/**
 * @typedef {import("./loader.js").Progress} Progress
 * @typedef {import("./loader.js").Status} Status
 * @typedef {import("./loader.js").Words} Words
 * @typedef {import("./timeline.js").Timeline} Timeline
 */

/**
 * @param {string} subject What is being loaded.
 * @param {Progress | null} progress
 */
export function showProgress(subject, progress) {
  const meter = byId("meter");
  const isReading = typeof progress === "object" && progress !== null && progress.done < progress.total;
  let detail = progress === "waiting" ? "The agent is busy with another query." : "";
  meter.removeAttribute("value");
  if (isReading) {
    detail = `${progress.done.toLocaleString("en")} of ${progress.total.toLocaleString("en")} windows read`;
    meter.setAttribute("value", String(progress.done / progress.total));
  }
  byId("step").textContent = `Loading ${subject}…`;
  byId("detail").textContent = detail;
}

/**
 * @param {Timeline} timeline Of the chosen range.
 * @param {Words} words
 * @param {boolean} isExplicit Whether the user named the range's ends, and so should be told if they moved.
 */
export function showSummary({ range, extent, amount, covered, answer }, words, isExplicit) {
  const parts = [""];
  if (extent) {
    const missing = lengthOf(extent) - covered;
    parts.push(`${durationText(amount)} of ${words.amount} in ${durationText(covered)}, ${rateText(amount / covered)} ${words.rate_unit} on average`);
    if (missing >= answer.min_gap) parts.push(`no windows for ${durationText(missing)}`);
    if (isExplicit && Math.max(range.since - extent.since, extent.until - range.until) >= SECOND) parts.push("widened to whole windows");
  }
  byId("summary").replaceChildren(element("strong", "", rangeText(extent ?? range)), element("span", "faint", parts.join(" · ")));
}

/**
 * Says why the chosen range has no flame graph, or returns "" if it has one.
 * @param {Timeline} timeline
 * @param {Status} status
 */
export function explainEmpty({ range, service, extent, amount, answer }, { words, now }) {
  if (extent) return amount > 0 ? "" : `No ${words.amount} was recorded for ${service || "Python"} in this range.`;
  if (range.since > now) return `This range is in the future. The agent's clock reads ${timeText(now)}.`;
  const lines = [range.until >= now ? "Waiting for the agent's next window…" : "The agent has no windows from this range."];
  if (answer.damaged) lines.push("Its files are damaged.");
  if (answer.of_other_mode) lines.push("Those in its directory are of another mode.");
  if (answer.previous !== null) lines.push(`The last one before it ended at ${timeText(answer.previous)}.`);
  if (answer.next !== null) lines.push(`The first one after it began at ${timeText(answer.next)}.`);
  return lines.join("\n");
}

/**
 * @param {unknown} failure
 * @param {Status | null} status
 * @param {Timeline | null} timeline Of the strip.
 * @param {string} remark On what the user did last.
 */
export function showProblems(failure, status, timeline, remark) {
  const { damaged, of_other_mode } = timeline?.answer ?? {};
  const text = [
    failure && explainFailure(failure),
    remark,
    status?.is_failing && "New windows cannot be written to the disk.",
    damaged && `Damaged files left out: ${damaged}.`,
    of_other_mode && `Windows of another mode left out: ${of_other_mode}.`,
  ].filter(Boolean).join(" ");
  // A screen reader announces each change of an alert, even to the same text.
  if (byId("problem").textContent !== text) byId("problem").textContent = text;
  byId("token").hidden = !(failure instanceof TokenError);
}

/** @param {Status} status */
export function showHost({ host, words }) {
  if (byId("host").textContent !== host) byId("host").textContent = host;
  byId("chart").setAttribute("aria-label", `${words.amount} by time`);
  document.title = `${host} · krait`;
}
