/// <reference path="../common.js" />
// Connects the widgets. Every change of view or zoom goes through go(), and so into the browser's history.

/**
 * @typedef {"graph" | "inverted" | "table"} View
 * @typedef {{view: View, part: Part, merged: boolean, path: Path}} State
 *
 * @typedef {object} Display What the widgets show. The App changes it, and then tells them to redraw.
 * @property {Profile} profile The part of the whole profile that is selected.
 * @property {Tree} tree
 * @property {Palette} palette
 * @property {Matches | null} matches
 */

/** @type {View[]} */
const VIEWS = ["graph", "inverted", "table"];

class App {
  #search = byId("search");
  #address = new Address((fragment) => this.#restore(fragment));
  #whole;
  /** @type {Display} */
  #display;
  #flame;
  #table;
  #tooltip;
  /** @type {State} */
  #state = { view: "graph", part: "all", merged: false, path: [] };
  /** @type {Func | null} Picked in the table. Until the search is edited, only this function matches. */
  #picked = null;
  /** @type {Path | null} The match that was zoomed to last. */
  #steppedTo = null;

  /** @param {Profile} profile */
  constructor(profile) {
    const tree = new Tree(profile.stacks(false), false, profile.rootName);
    const display = (this.#display = { profile, tree, palette: new Palette(profile), matches: null });
    this.#whole = profile;
    this.#tooltip = new Tooltip(display);
    this.#table = new FunctionTable(display, (func, view) => this.#openFunction(func, view));
    this.#flame = new Flame(display, {
      zoom: (box) => this.#go({ path: pathTo(box) }),
      select: (box) => showStatus(display.profile, box),
      hover: (box, x, y) => (box ? this.#tooltip.show(box, x, y) : this.#tooltip.hide()),
    });
    showLegend(display);
    byId("parts").hidden = !profile.isMixed;
    this.#listen();
    this.#runSearch();
    this.#restore(this.#address.fragment);
  }

  updatePalette() {
    this.#display.palette = new Palette(this.#display.profile);
    this.#flame.schedulePaint();
    this.#table.onPaletteChange();
    showLegend(this.#display);
  }

  /** @param {Part} part */
  #showPart(part) {
    this.#display.profile = this.#whole.only(part);
    this.#tooltip.hide();
    this.#table.onProfileChange();
    this.updatePalette();
  }

  #listen() {
    for (const part of PARTS) byId(`part-${part}`).addEventListener("click", () => this.#go({ part }));
    for (const view of VIEWS) byId(`view-${view}`).addEventListener("click", () => this.#switchTo(view));
    byId("merge").addEventListener("change", () => this.#go({ merged: byId("merge").checked }));
    byId("reset").addEventListener("click", () => this.#go({ path: [] }));
    byId("next-match").addEventListener("click", () => this.#stepMatch(1));
    byId("previous-match").addEventListener("click", () => this.#stepMatch(-1));
    byId("regex").addEventListener("click", () => {
      byId("regex").ariaPressed = String(byId("regex").ariaPressed !== "true");
      this.#editSearch();
      this.#search.focus();
    });
    this.#search.addEventListener("input", () => this.#editSearch());
    this.#search.addEventListener("focus", () => this.#picked && this.#search.select());
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
    const inTable = this.#state.view === "table";
    const field = inTable ? byId("filter") : this.#search;
    if (key === "Escape") this.#escape();
    else if (key === "Enter" && target === this.#search) this.#stepMatch(event.shiftKey ? -1 : 1);
    else if (target === field) return;
    else if (key === "/") field.focus();
    else if (key === "g") this.#switchTo("graph");
    else if (key === "i") this.#switchTo("inverted");
    else if (key === "t") this.#switchTo("table");
    else if (key === "w" && this.#whole.isMixed) this.#go({ part: partAfter(this.#state.part) });
    else if (key === "m" && !inTable) this.#go({ merged: !this.#state.merged });
    else if (key.toLowerCase() === "n" && !inTable) this.#stepMatch(event.shiftKey ? -1 : 1);
    else return;
    event.preventDefault();
  }

  /** Undoes one thing at a time: the text being typed, then the zoom, then a remaining search. */
  #escape() {
    const typing = document.activeElement === this.#search && this.#search.value !== "";
    if (this.#state.view === "table") {
      this.#table.clearFilter();
    } else if (!typing && this.#state.path.length > 0) {
      this.#go({ path: [] });
    } else {
      this.#search.value = "";
      this.#editSearch();
    }
  }

  /** @param {View} view */
  #switchTo(view) {
    if (view !== this.#state.view) this.#go({ view, path: [] });
  }

  /**
   * @param {Partial<State>} change
   * @param {boolean} [replace] Replace the newest entry in the history.
   */
  #go(change, replace = false) {
    const state = { ...this.#state, ...change };
    const moved = JSON.stringify(state) !== JSON.stringify(this.#state);
    this.#show(state);
    const fields = { ...state, merged: state.merged ? "1" : "", path: state.path.map((step) => step.join(".")).join("-") };
    if (moved) this.#address.set(String(new URLSearchParams(fields)), replace);
  }

  /** @param {string} fragment */
  #restore(fragment) {
    const fields = new URLSearchParams(fragment);
    const steps = fields.get("path")?.split("-").filter(Boolean) ?? [];
    this.#show({
      view: VIEWS.find((view) => view === fields.get("view")) ?? "graph",
      part: PARTS.find((part) => this.#whole.isMixed && part === fields.get("part")) ?? "all",
      merged: Boolean(fields.get("merged")),
      path: /** @type {Path} */ (steps.map((step) => step.split(".").map(Number))),
    });
  }

  /** @param {State} state */
  #show(state) {
    if (state.part !== this.#state.part) this.#showPart(state.part);
    this.#state = state;
    const { profile, tree } = this.#display;
    document.body.classList.toggle("mixed", profile.isMixed);
    for (const part of PARTS) byId(`part-${part}`).ariaPressed = String(part === state.part);
    const inTable = state.view === "table";
    for (const view of VIEWS) byId(`view-${view}`).ariaPressed = String(view === state.view);
    for (const id of ["graph", "graph-controls", "keys"]) byId(id).hidden = inTable;
    for (const id of ["table", "table-controls"]) byId(id).hidden = !inTable;
    byId("merge").checked = state.merged;
    byId("reset").disabled = state.path.length === 0;
    if (inTable) {
      this.#tooltip.hide();
      this.#table.show();
      showStatus(profile, new Tree(profile.stacks(false), false, profile.rootName).root);
      return;
    }

    const stacks = profile.stacks(state.merged);
    const inverted = state.view === "inverted";
    if (stacks !== tree.stacks || inverted !== tree.inverted) {
      this.#display.tree = new Tree(stacks, inverted, profile.rootName);
      this.#runSearch();
    }
    const focus = this.#display.tree.find(state.path);
    this.#flame.show(focus);
    showStatus(profile, focus);
  }

  /**
   * @param {Func} func
   * @param {View} view
   */
  #openFunction(func, view) {
    // To show callers, lines are merged so that all of them are below one box. A search would only dim them.
    const callers = view === "inverted";
    this.#picked = callers ? null : func;
    this.#search.value = callers ? "" : frameText({ func, line: 0 });
    this.#go(callers ? { view, merged: true, path: [[func.id, 0]] } : { view, path: [] });
    this.#runSearch();
    byId("graph").focus();
  }

  #editSearch() {
    this.#picked = null;
    this.#runSearch();
  }

  #runSearch() {
    const display = this.#display;
    const query = this.#search.value;
    const picked = this.#picked;
    const isRegex = byId("regex").ariaPressed === "true";
    let problem = "";
    display.matches = null;
    try {
      if (picked) display.matches = new Matches(display.tree, (frame) => frame.func.id === picked.id);
      else if (query) display.matches = new Matches(display.tree, frameMatcher(query, isRegex));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      problem = "Not a valid regular expression";
    }
    this.#flame.schedulePaint();
    showMatches(display, problem);
  }

  /** @param {1 | -1} direction */
  #stepMatch(direction) {
    const { matches } = this.#display;
    if (!matches?.count) return;
    // A run of steps is one entry in the history, so that Back returns to where the search began.
    const replace = this.#state.path === this.#steppedTo;
    this.#steppedTo = matches.step(direction);
    this.#go({ path: this.#steppedTo }, replace);
    showMatches(this.#display, "");
  }
}

function main() {
  const profile = new Profile(JSON.parse(byId("profile").textContent ?? ""));
  /** @type {App | undefined} */
  let app;
  watchTheme(() => app?.updatePalette());
  showHeader(profile);
  document.body.classList.toggle("comparison", profile.comparison !== null);
  if (profile.total > 0) app = new App(profile);
  if (app) return;
  for (const id of ["controls", "graph", "footer"]) byId(id).hidden = true;
  byId(profile.measure === "wall" || profile.measure === "off_cpu" ? "empty-of-waits" : "empty").hidden = false;
}

main();
