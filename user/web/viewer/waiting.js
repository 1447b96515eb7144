// Time off the CPU. In a profile of wall time, a stack is waiting if it ends in one of these markers, or else running.

/** @typedef {"all" | "running" | "waiting"} Part Which stacks are shown. */

/** @type {Part[]} */
const PARTS = ["all", "running", "waiting"];

/** @type {Map<string, Style>} By the marker's name, in the legend's order. */
const WAITS = new Map([
  ["[off-CPU]", { title: "Off-CPU", light: [184, 62, 58], dark: [181, 100, 24] }],
  ["[CPU wait]", { title: "CPU wait", light: [76, 66, 58], dark: [78, 70, 24] }],
  ["[GIL wait]", { title: "GIL wait", light: [326, 90, 74], dark: [326, 62, 40] }],
]);

/** @param {Part} part */
const partAfter = (part) => PARTS[(PARTS.indexOf(part) + 1) % PARTS.length];

/** @param {Func} func */
const waitOf = ({ kind, name }) => (kind === "marker" ? WAITS.get(name) : undefined);

/**
 * @param {ProfileData["nodes"]} nodes
 * @param {Frame[]} frames
 * @param {"running" | "waiting"} part
 */
function onlyPart(nodes, frames, part) {
  const kept = frames.map(({ func }) => Boolean(waitOf(func)) === (part === "waiting"));
  return { ...nodes, self: nodes.self.map((value, node) => (kept[nodes.frame[node]] ? value : 0)) };
}
