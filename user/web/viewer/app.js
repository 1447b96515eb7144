"use strict";

// Wires the parts together. Every change of view or zoom goes through go(), and so into the browser's history.

/**
 * @typedef {"graph" | "inverted" | "table"} View
 * @typedef {{view: View, part: Part, merged: boolean, path: Path}} Place
 */

/** @type {View[]} */
const VIEWS = ["graph", "inverted", "table"];
const SYSTEM_DARK = matchMedia("(prefers-color-scheme: dark)");

/** @param {boolean} dark */
function applyTheme(dark) {
  const theme = dark ? "dark" : "light";
  document.documentElement.dataset.theme = theme;
  byId("theme").ariaPressed = String(dark);
  return theme;
}

/** @param {(theme: "light" | "dark") => void} changed */
function watchTheme(changed) {
  SYSTEM_DARK.addEventListener("change", () => changed(applyTheme(SYSTEM_DARK.matches)));
  byId("theme").addEventListener("click", () => changed(applyTheme(byId("theme").ariaPressed !== "true")));
}

class App {
  #search = inputById("search");
  #whole;
  /** The part of the whole that is shown. */
  #profile;
  #palette;
  #tree;
  #flame;
  #table;
  #tooltip;
  /** @type {Place} */
  #place = { view: "graph", part: "all", merged: false, path: [] };
  /** @type {Matches | null} */
  #matches = null;
  /** @type {Func | null} Picked in the table. Until the search is edited it matches alone, whatever shares its name. */
  #picked = null;
  /** @type {Path | null} The match that was zoomed to last. */
  #steppedTo = null;

  /**
   * @param {Profile} profile
   * @param {"light" | "dark"} theme
   */
  constructor(profile, theme) {
    const palette = new Palette(theme, profile);
    this.#whole = this.#profile = profile;
    this.#palette = palette;
    this.#tree = new Tree(profile.stacks(false), false, profile.rootName);
    this.#tooltip = new Tooltip(profile);
    this.#table = new FunctionTable(profile, palette, (func, view) => this.#openFunction(func, view));
    this.#flame = new Flame(this.#tree, palette, {
      zoom: (box) => this.#go({ path: pathTo(box) }),
      select: (box) => showStatus(this.#profile, box),
      point: (box, x, y) => (box ? this.#tooltip.show(this.#tree, box, this.#palette, x, y) : this.#tooltip.hide()),
    });
    showLegend(profile, palette);
    byId("parts").hidden = !profile.isMixed;
    this.#listen();
    this.#runSearch();
    history.replaceState(this.#place, "");
    this.#show(this.#place);
  }

  /** @param {"light" | "dark"} theme */
  setTheme(theme) {
    const palette = new Palette(theme, this.#profile);
    this.#palette = palette;
    this.#flame.setPalette(palette);
    this.#table.setPalette(palette);
    showLegend(this.#profile, palette);
  }

  /** @param {Part} part */
  #showPart(part) {
    this.#profile = this.#whole.only(part);
    this.#tooltip.hide();
    this.#tooltip = new Tooltip(this.#profile);
    this.#table.setProfile(this.#profile);
    this.setTheme(this.#palette.theme);
  }

  #listen() {
    for (const part of PARTS) byId(`part-${part}`).addEventListener("click", () => this.#go({ part }));
    for (const view of VIEWS) byId(`view-${view}`).addEventListener("click", () => this.#switchTo(view));
    byId("merge").addEventListener("change", () => this.#go({ merged: inputById("merge").checked }));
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
    addEventListener("popstate", ({ state }) => state && this.#show(state));
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
    const inTable = this.#place.view === "table";
    const field = inTable ? inputById("filter") : this.#search;
    if (key === "Escape") this.#escape();
    else if (key === "Enter" && target === this.#search) this.#stepMatch(event.shiftKey ? -1 : 1);
    else if (target === field) return;
    else if (key === "/") field.focus();
    else if (key === "g") this.#switchTo("graph");
    else if (key === "i") this.#switchTo("inverted");
    else if (key === "t") this.#switchTo("table");
    else if (key === "w" && this.#whole.isMixed) this.#go({ part: partAfter(this.#place.part) });
    else if (key === "m" && !inTable) this.#go({ merged: !this.#place.merged });
    else if (key.toLowerCase() === "n" && !inTable) this.#stepMatch(event.shiftKey ? -1 : 1);
    else return;
    event.preventDefault();
  }

  /** Undoes one thing at a time: the text being typed, then the zoom, then a search left standing. */
  #escape() {
    const typing = document.activeElement === this.#search && this.#search.value !== "";
    if (this.#place.view === "table") {
      this.#table.clearFilter();
    } else if (!typing && this.#place.path.length > 0) {
      this.#go({ path: [] });
    } else {
      this.#search.value = "";
      this.#editSearch();
    }
  }

  /** @param {View} view */
  #switchTo(view) {
    if (view !== this.#place.view) this.#go({ view, path: [] });
  }

  /**
   * @param {Partial<Place>} change
   * @param {boolean} [replace] Take the place of the newest entry in the history.
   */
  #go(change, replace = false) {
    const place = { ...this.#place, ...change };
    const moved = JSON.stringify(place) !== JSON.stringify(this.#place);
    this.#show(place);
    if (moved) history[replace ? "replaceState" : "pushState"](place, "");
  }

  /** @param {Place} place */
  #show(place) {
    if (place.part !== this.#place.part) this.#showPart(place.part);
    this.#place = place;
    document.body.classList.toggle("mixed", this.#profile.isMixed);
    for (const part of PARTS) byId(`part-${part}`).ariaPressed = String(part === place.part);
    const inTable = place.view === "table";
    for (const view of VIEWS) byId(`view-${view}`).ariaPressed = String(view === place.view);
    for (const id of ["graph", "graph-controls", "keys"]) byId(id).hidden = inTable;
    for (const id of ["table", "table-controls"]) byId(id).hidden = !inTable;
    inputById("merge").checked = place.merged;
    enable("reset", place.path.length > 0);
    if (inTable) {
      this.#tooltip.hide();
      this.#table.show();
      showStatus(this.#profile, new Tree(this.#profile.stacks(false), false, this.#profile.rootName).root);
      return;
    }

    const stacks = this.#profile.stacks(place.merged);
    const inverted = place.view === "inverted";
    if (stacks !== this.#tree.stacks || inverted !== this.#tree.inverted) {
      this.#tree = new Tree(stacks, inverted, this.#profile.rootName);
      this.#runSearch();
    }
    const focus = this.#tree.find(place.path);
    this.#flame.show(this.#tree, focus);
    showStatus(this.#profile, focus);
  }

  /**
   * @param {Func} func
   * @param {View} view
   */
  #openFunction(func, view) {
    // For the callers a search would only dim what was asked for, and merging gathers them all below one box.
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
    const query = this.#search.value;
    const picked = this.#picked;
    const isRegex = byId("regex").ariaPressed === "true";
    let problem = "";
    this.#matches = null;
    try {
      if (picked) this.#matches = new Matches(this.#tree, (frame) => frame.func.id === picked.id);
      else if (query) this.#matches = new Matches(this.#tree, frameMatcher(query, isRegex));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      problem = "Not a valid regular expression";
    }
    this.#flame.setMatches(this.#matches);
    showMatches(this.#profile, this.#matches, problem);
  }

  /** @param {1 | -1} direction */
  #stepMatch(direction) {
    const matches = this.#matches;
    if (!matches?.count) return;
    // A run of steps is one entry in the history, so that Back returns to where the search began.
    const replace = this.#place.path === this.#steppedTo;
    this.#steppedTo = matches.step(direction);
    this.#go({ path: this.#steppedTo }, replace);
    showMatches(this.#profile, matches, "");
  }
}

function main() {
  const profile = new Profile(JSON.parse(byId("profile").textContent ?? ""));
  const theme = applyTheme(SYSTEM_DARK.matches);
  showHeader(profile);
  document.body.classList.toggle("comparison", profile.comparison !== null);
  const app = profile.total > 0 ? new App(profile, theme) : null;
  watchTheme((changed) => app?.setTheme(changed));
  if (app) return;
  for (const id of ["controls", "graph", "footer"]) byId(id).hidden = true;
  byId(profile.measure === "wall" || profile.measure === "off_cpu" ? "empty-of-waits" : "empty").hidden = false;
}

main();
