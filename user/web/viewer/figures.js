// The figures of a box or a function, as the tooltip, the table and the function's view all show them.

/** Of a name that stands alone. C++ and Rust names can run to thousands of characters. */
const NAME_LENGTH = 160;

/** @typedef {[name: string, amount: Amount]} Figure */

/**
 * Its kind and its file.
 * @param {Palette} palette
 * @param {Frame} frame
 */
function originOf(palette, frame) {
  const kind = frame.func.is_builtin ? "Builtin" : KINDS.get(frame.func.kind)?.title;
  return element("p", "origin", palette.swatch(styleOf(frame.func)), [kind, frameSource(frame)].filter(Boolean).join(" \u00b7 "));
}

/**
 * A row for each figure. The first is followed by its states, whose shares are of that figure and not of the profile.
 * @param {Profile} profile
 * @param {Figure[]} figures
 * @param {ThreadState[]} states
 */
function figuresTable(profile, figures, states) {
  /**
   * @param {string} className
   * @param {string} name
   * @param {string[]} cells
   */
  const row = (className, name, cells) =>
    element("tr", className, element("th", "", name), ...cells.map((cell) => element("td", "", cell)));

  const { comparison } = profile;
  if (comparison) {
    const headings = ["", "Base", "Now", "Change", "", "Error"].map((text) => element("th", "column", text));
    const rows = figures.map(([name, amount]) => {
      const { before, now, difference, relative, margin, isNoise } = comparison.describe(amount);
      return row(isNoise ? "noise" : "", name, [before, now, difference, relative, margin]);
    });
    return element("table", "figures", element("tr", "", ...headings), ...rows);
  }
  const rows = figures.map(([name, { total }]) => row("", name, [profile.share(total), ...profile.amounts(total)]));
  const [, whole] = figures[0];
  const parts = states.map(({ state, words }) =>
    row("part", words, [formatShare(whole[state], whole.total), profile.amount(whole[state])]),
  );
  return element("table", "figures", rows[0], ...parts, ...rows.slice(1));
}

/**
 * A table's cell with a share and an amount, over a bar.
 * @param {Profile} profile
 * @param {number} value
 * @param {number} [full] The value at which the bar fills the cell.
 */
function amountCell(profile, value, full = profile.whole.total) {
  const bar = element("div", "", element("span", "", profile.share(value)), element("span", "", profile.amount(value)));
  bar.style.setProperty("--share", `${(100 * value) / full}%`);
  bar.title = profile.amounts(value).join(", ");
  return element("td", value ? "amount" : "amount none", bar);
}

/**
 * A bar with a part for each state of the threads.
 * @param {Display} display
 * @param {Amount} amount
 */
function statesBar({ profile, palette }, amount) {
  const bar = element("span", "states");
  for (const style of profile.states) {
    const part = bar.appendChild(palette.swatch(style));
    part.style.flexGrow = String(amount[style.state] / amount.total);
    part.removeAttribute("title");
  }
  bar.setAttribute("role", "img");
  bar.title = describeStates(profile.states, amount);
  return bar;
}
