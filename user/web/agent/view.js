// Decides which range the strip spans. Times come from the agent's clock.

import { SPANS } from "./address.js";
import { HOUR, MINUTE, SECOND } from "./text.js";
import { hull, lengthOf, overlap } from "./timeline.js";

/**
 * @typedef {import("./address.js").State} State
 * @typedef {import("./timeline.js").Range} Range
 */

export const DEFAULT_SPAN = HOUR;
const MIN_SPAN = 10 * SECOND;

/**
 * @param {State} state
 * @param {number} now
 */
export const viewOf = ({ view, last }, now) => view ?? { since: Math.max(now - (SPANS.get(last) ?? DEFAULT_SPAN), 0), until: now };

/**
 * A selection must stay on the strip while time passes. Returns a fixed view that has it, or null if the state's view does.
 * @param {State} state
 * @param {number} now
 * @param {Range | null} drawn What the strip shows for this state. If it can, it stops there instead of jumping.
 */
export function viewToKeepSelection(state, now, drawn) {
  const { selection } = state;
  const view = viewOf(state, now);
  if (!selection || (overlap(view, selection) && (state.view || selection.since >= view.since))) return null;
  if (drawn && overlap(drawn, selection)) return hull([drawn, selection]);
  const length = Math.max(lengthOf(view), lengthOf(selection));
  const until = Math.min(Math.ceil((selection.since + selection.until + length) / 2), Math.max(now, selection.until));
  return { since: Math.max(until - length, 0), until };
}

/**
 * After the agent's first start an hour would be mostly blank, so the strip shrinks to fit until the user picks a span.
 * Returns null if it should stay as it is.
 * @param {State} state
 * @param {import("./timeline.js").Timeline} timeline
 */
export function shrunkView({ view, last, selection }, { range, extent, answer }) {
  if (view || last || answer.previous !== null) return null;
  const since = Math.min(range.until - MIN_SPAN, extent?.since ?? Infinity, selection?.since ?? Infinity);
  return since > range.since + MINUTE ? { since, until: range.until } : null;
}
