// The text around the graph: the header, the legend, the status line, the search result and the tooltip.

const MARKER_NOTES = new Map([
  ["[no Python frames]", "The thread was running no Python code: it was starting, ending, or is a native thread."],
  ["[truncated]", "The stack was deeper than krait records, so frames are missing here."],
  ["[Python frames missing]", "The thread was in further Python functions, which could not be reached."],
  ["[torn]", "The stack was changing or unreadable when it was sampled, so frames are missing here."],
  ["[unnamed]", "A Python frame whose name could not be read from the process."],
  ["[greenlet]", "A greenlet's stack starts here. What started it is left out, so that greenlets merge."],
  ["[process exit]", "The kernel's work for a program after its last instruction, such as freeing its memory."],
  ["[off-CPU]", "The thread was blocked: asleep, or waiting for input, output or a lock."],
  ["[CPU wait]", "The thread was ready to run, and waited for a CPU: all were busy, or its cgroup was throttled."],
  ["[GIL wait]", "The thread was ready to run Python code, and waited for another to release the GIL."],
  ["[native stack incomplete]", "Some native frames could not be unwound. The Python frames are not affected."],
]);

/** From the pointer to the tooltip, and from the tooltip to the window's edge. */
const TOOLTIP_OFFSET = 16;
const TOOLTIP_MARGIN = 8;

/** @param {Profile} profile */
function showHeader(profile) {
  document.title = byId("title").textContent = byId("title").title = profile.title;
  byId("facts").replaceChildren(
    ...profile.facts.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))),
  );
}

/**
 * @param {Comparison} comparison
 * @param {Palette} palette
 */
function showChangeLegend(comparison, palette) {
  const scale = element("span", "scale");
  const colours = [-1, -0.5, -0.1, 0, 0.1, 0.5, 1].map((strength) => palette.change(strength));
  scale.style.background = `linear-gradient(to right, ${colours})`;
  byId("legend").ariaLabel = "Colours of change";
  byId("legend").replaceChildren(
    element("li", "", "Halved", scale, "Doubled"),
    element("li", "share", `In ${comparison.measuredIn}. A box is as wide as base and now together.`),
  );
}

/** @param {Display} display */
function showLegend({ profile, palette }) {
  if (profile.comparison) return showChangeLegend(profile.comparison, palette);
  /** @type {Map<Style | undefined, number>} */
  const selfByStyle = new Map();
  for (const func of profile.functions) {
    if (func.total > 0) selfByStyle.set(styleOf(func), (selfByStyle.get(styleOf(func)) ?? 0) + func.self);
  }
  const items = [];
  for (const style of [...KINDS.values(), ...WAITS.values()]) {
    const self = selfByStyle.get(style);
    if (self === undefined) continue;
    const item = element("li", "", palette.swatch(style), style.title);
    if (self > 0) {
      item.append(" ", element("span", "share", profile.share(self)));
      item.title = `Self time in frames of this kind: ${profile.amount(self)}`;
    }
    items.push(item);
  }
  if (profile.isMixed) {
    const share = element("span", "share", profile.share(profile.waiting));
    const item = element("li", "", palette.hatchSwatch(), "All waiting ", share);
    item.title = "The striped part of a box is the share of its time that was spent off the CPU";
    items.push(item);
  }
  byId("legend").replaceChildren(...items);
}

/**
 * Screen readers speak this line, so it is also how they follow the keyboard through the graph.
 * @param {Profile} profile
 * @param {Box} box
 */
function showStatus(profile, box) {
  const name = element("strong", "", box.frame ? frameText(box.frame) : boxName(box));
  const waiting = profile.isMixed ? [`${formatShare(box.waiting, box.total)} of it waiting`] : [];
  // The root of a filtered profile has its share of the whole in its name already.
  const share = profile.isFiltered && !box.parent ? [] : [profile.share(box.total)];
  const amounts = [...share, ...profile.amounts(box.total), ...waiting].join(" \u00b7 ");
  const change = profile.comparison?.describe(box.total, box.base).sentence;
  byId("status").replaceChildren(name, ` \u00b7 ${change ?? amounts}`);
}

/**
 * @param {Display} display
 * @param {string} problem What is wrong with the query, or "".
 */
function showMatches({ profile, matches }, problem) {
  const output = byId("matched");
  if (matches?.count) {
    const position = matches.current < 0 ? "" : `${formatCount(matches.current + 1)} of `;
    const { total, base, count } = matches;
    const change = profile.comparison?.describe(total, base);
    const [lead, rest] = change ? [change.relative, change.difference] : [profile.share(total), profile.amount(total)];
    const parts = [rest, position + formatPlural(count, "match", "matches")];
    output.replaceChildren(element("strong", "", lead), ` \u00b7 ${parts.join(" \u00b7 ")}`);
  } else {
    output.textContent = matches ? "No matches" : problem;
  }
  output.classList.toggle("problem", problem !== "");
  byId("search").setAttribute("aria-invalid", String(problem !== ""));
  for (const id of ["previous-match", "next-match"]) byId(id).disabled = !matches?.count;
}

class Tooltip {
  #element = byId("tooltip");
  #display;
  /** @type {Box | null} */
  #box = null;

  /** @param {Display} display */
  constructor(display) {
    this.#display = display;
  }

  hide() {
    this.#element.hidden = true;
    this.#box = null;
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   */
  show(box, x, y) {
    const tip = this.#element;
    if (box !== this.#box) tip.replaceChildren(...this.#heading(box), this.#figures(box));
    this.#box = box;
    tip.hidden = false;
    const left = Math.min(x + TOOLTIP_OFFSET, innerWidth - tip.offsetWidth - TOOLTIP_MARGIN);
    const fitsBelow = y + TOOLTIP_OFFSET + tip.offsetHeight + TOOLTIP_MARGIN <= innerHeight;
    const top = fitsBelow ? y + TOOLTIP_OFFSET : y - TOOLTIP_OFFSET - tip.offsetHeight;
    tip.style.left = `${Math.max(left, TOOLTIP_MARGIN)}px`;
    tip.style.top = `${Math.max(top, TOOLTIP_MARGIN)}px`;
  }

  /** @param {Box} box */
  #heading(box) {
    const parts = [element("h2", "", boxName(box))];
    if (box.frame) {
      const { kind, name } = box.frame.func;
      const origin = [KINDS.get(kind)?.title, frameSource(box.frame)].filter(Boolean).join(" \u00b7 ");
      parts.push(element("p", "", this.#display.palette.swatch(styleOf(box.frame.func)), origin));
      const note = kind === "marker" && MARKER_NOTES.get(name);
      if (note) parts.push(element("p", "note", note));
    } else if (box.parent) {
      parts.push(element("p", "", "Each is too narrow to draw here. The search and the table reach them all."));
    }
    return parts;
  }

  /** @param {Box} box */
  #figures(box) {
    const func = box.frame?.func;
    const { profile, tree } = this.#display;
    const { comparison } = profile;
    /** @type {[name: string, value: number, base: number][]} */
    const figures = [];
    if (!func) {
      figures.push(["Total", box.total, box.base]);
    } else if (tree.inverted) {
      figures.push([box.depth === 1 ? "Self" : "Through this caller", box.total, box.base]);
      figures.push(["Function's total", func.total, func.baseTotal]);
    } else {
      figures.push(["Total", box.total, box.base], ["Self", tree.self(box), tree.baseSelf(box)]);
      if (func.total > box.total) figures.push(["Function's total", func.total, func.baseTotal]);
    }
    const rows = figures.map(([name, value, base]) => {
      const cells = comparison?.describe(value, base).cells ?? [profile.share(value), ...profile.amounts(value)];
      return element("tr", "", element("th", "", name), ...cells.map((cell) => element("td", "", cell)));
    });
    if (profile.isMixed) rows.splice(1, 0, ...this.#parts(box));
    const headings = comparison ? ["", "Base", "Now", "Change", ""].map((text) => element("th", "column", text)) : [];
    if (comparison) rows.unshift(element("tr", "", ...headings));
    return element("table", "", ...rows);
  }

  /**
   * The rows for running and waiting. Their shares are of the box, not of the profile.
   * @param {Box} box
   */
  #parts({ total, waiting }) {
    const { profile } = this.#display;
    return Object.entries({ "of which running": total - waiting, "of which waiting": waiting }).map(([name, value]) => {
      const cells = [formatShare(value, total), profile.amount(value)].map((cell) => element("td", "", cell));
      return element("tr", "part", element("th", "", name), ...cells);
    });
  }
}
