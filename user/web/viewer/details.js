// The text around the graph: the header, the legend, the status line and the search result.

/** Of a name within a sentence. */
const QUOTED_LENGTH = 32;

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
    element("li", "", `Grey is ${comparison.withinError}`),
    element("li", "share", `In ${comparison.measuredIn}. A box is as wide as base and now together.`),
  );
}

/**
 * Lists the kinds of frame in a box, each with the share of the box's stacks that end in it.
 * @param {Display} display
 * @param {Tree} tree
 * @param {Box} box
 */
function showLegend({ profile, palette }, tree, box) {
  if (profile.comparison) return showChangeLegend(profile.comparison, palette);
  const { stacks } = tree;
  const { leaves, isShown } = tree.scope(box);
  /** @type {Map<Style | undefined, number>} */
  const byStyle = new Map();
  for (let node = 1; node < stacks.size; node++) {
    if (isShown[node] && stacks.total.total[node] > 0) byStyle.set(styleOf(stacks.frameAt(node).func), 0);
  }
  for (const leaf of leaves) {
    const style = styleOf(stacks.frameAt(leaf).func);
    byStyle.set(style, (byStyle.get(style) ?? 0) + stacks.self.total[leaf]);
  }

  const items = box.parent ? [element("li", "share", `In ${shorten(boxName(box), QUOTED_LENGTH)}:`)] : [];
  for (const style of [...KINDS.values(), ...WAITS.values()]) {
    const value = byStyle.get(style);
    if (value === undefined) continue;
    const item = element("li", "", palette.swatch(style), style.title);
    if (value > 0) {
      item.append(" ", element("span", "share", formatShare(value, box.total)));
      item.title = `Stacks that end in a frame of this kind: ${profile.amount(value)}`;
    }
    items.push(item);
  }
  if (profile.isMixed) {
    const share = element("span", "share", formatShare(box.waiting, box.total));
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
  const name = element("strong", "", shorten(box.frame ? frameText(box.frame) : boxName(box), NAME_LENGTH));
  const states = profile.states.length ? [describeStates(profile.states, box)] : [];
  // The root of a filtered profile has its share of the whole in its name already.
  const share = profile.isFiltered && !box.parent ? [] : [profile.share(box.total)];
  const amounts = [...share, ...profile.amounts(box.total), ...states].join(" \u00b7 ");
  byId("status").replaceChildren(name, ` \u00b7 ${profile.comparison?.describe(box).sentence ?? amounts}`);
}

/**
 * @param {Profile} profile
 * @param {Matches} matches At least one.
 */
function describeMatches(profile, { amount, box, count, current }) {
  const change = profile.comparison?.describe(amount);
  const lead = element("strong", "", change?.relative ?? formatShare(amount.total, box.total));
  const scope = box.parent ? ` ${change ? "in" : "of"} ${shorten(boxName(box), QUOTED_LENGTH)}` : "";
  const noise = change?.isNoise ? `, ${profile.comparison?.withinError}` : "";
  const position = current < 0 ? "" : `${formatCount(current + 1)} of `;
  const parts = [(change?.difference ?? profile.amount(amount.total)) + noise, position + formatPlural(count, "match", "matches")];
  return [lead, `${scope} \u00b7 ${parts.join(" \u00b7 ")}`];
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @param {Matching} matching
 * @param {Matches | null} matches
 */
function showMatches(profile, state, { note, isProblem }, matches) {
  const output = byId("matched");
  const outside = matches?.countOutside ? `${formatCount(matches.countOutside)} outside the zoom` : "";
  const isPattern = !state.isRegex && /^\^|\$$|\.[*+]|\|/.test(state.search);
  if (!matches) output.textContent = note;
  else if (matches.count) output.replaceChildren(...describeMatches(profile, matches), outside && `, and ${outside}`);
  else if (outside) output.textContent = `No matches here, and ${outside}`;
  else output.textContent = isPattern ? "No matches. For a regular expression, turn on .*" : "No matches";
  output.classList.toggle("problem", isProblem);
  byId("search").setAttribute("aria-invalid", String(isProblem));
  for (const id of ["previous-match", "next-match"]) byId(id).disabled = !matches?.count && !outside;
}
