// The table of functions. It shows a page at a time, so the document stays small whatever the profile's size.

const PAGE_ROWS = 100;
const COLLATOR = new Intl.Collator("en");

/** @type {Map<string, (a: Func, b: Func) => number>} Each column's order after one click. */
const COLUMNS = new Map([
  ["self-change", (a, b) => changeOf(b.own, b.baseOwn) - changeOf(a.own, a.baseOwn) || b.total - a.total],
  ["total-change", (a, b) => changeOf(b.total, b.baseTotal) - changeOf(a.total, a.baseTotal) || b.self - a.self],
  ["self", (a, b) => b.own - b.baseOwn - (a.own - a.baseOwn) || b.self - a.self || b.total - a.total],
  ["total", (a, b) => b.total - b.baseTotal - (a.total - a.baseTotal) || b.self - a.self],
  ["waiting", (a, b) => b.waiting - a.waiting || b.total - a.total],
  ["name", (a, b) => COLLATOR.compare(a.name, b.name) || b.self - a.self],
  ["file", (a, b) => COLLATOR.compare(a.file, b.file) || b.self - a.self],
]);

class FunctionTable {
  #filter = byId("filter");
  #native = byId("native");
  #display;
  #open;
  #column;
  #reversed = false;
  /** @type {Func[] | null} Null until the table is first shown. */
  #sorted = null;
  /** @type {Func[]} */
  #filtered = [];
  #page = 0;

  /**
   * @param {Display} display
   * @param {(func: Func, view: View) => void} open Shows a function in one of the graphs.
   */
  constructor(display, open) {
    const { profile } = display;
    this.#display = display;
    this.#open = open;
    this.#column = profile.comparison ? "self-change" : "self";
    for (const column of COLUMNS.keys()) {
      byId(`sort-${column}`).addEventListener("click", () => {
        this.#reversed = column === this.#column && !this.#reversed;
        this.#column = column;
        this.#sort();
      });
    }
    this.#native.checked = !profile.comparison || !profile.functions.some(isPythonCode);
    this.#native.addEventListener("change", () => this.#sort());
    this.#filter.addEventListener("input", () => this.#applyFilter());
    byId("previous-page").addEventListener("click", () => this.#turnTo(this.#page - 1));
    byId("next-page").addEventListener("click", () => this.#turnTo(this.#page + 1));
  }

  show() {
    if (!this.#sorted) this.#sort();
  }

  clearFilter() {
    this.#filter.value = "";
    this.#applyFilter();
  }

  onPaletteChange() {
    if (this.#sorted) this.#render();
  }

  onProfileChange() {
    if (this.#column === "waiting") this.#column = "total";
    this.#sorted = null;
  }

  #sort() {
    const hidden = this.#native.checked ? [] : ["native", "kernel"];
    const shown = this.#display.profile.functions.filter((func) => func.total > 0 && !hidden.includes(func.kind));
    this.#sorted = shown.sort(COLUMNS.get(this.#column));
    if (this.#reversed) this.#sorted.reverse();
    for (const column of COLUMNS.keys()) byId(`sort-${column}`).removeAttribute("aria-sort");
    const header = byId(`sort-${this.#column}`);
    const descending = header.classList.contains("amount") !== this.#reversed;
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    this.#applyFilter();
  }

  #applyFilter() {
    const sorted = this.#sorted ?? [];
    const matcher = frameMatcher(this.#filter.value, false);
    this.#filtered = this.#filter.value ? sorted.filter((func) => matcher({ func, line: 0 })) : sorted;
    this.#turnTo(0);
  }

  /** @param {number} page */
  #turnTo(page) {
    this.#page = page;
    this.#render();
    byId("table").scrollTop = 0;
  }

  #render() {
    const count = this.#filtered.length;
    const first = this.#page * PAGE_ROWS;
    const end = Math.min(first + PAGE_ROWS, count);
    byId("rows").replaceChildren(...this.#filtered.slice(first, end).map((func) => this.#row(func)));
    const range = count > PAGE_ROWS ? `${formatCount(first + 1)}\u2013${formatCount(end)} of ` : "";
    byId("page").textContent = count ? range + formatPlural(count, "function", "functions") : "No matches";
    byId("previous-page").disabled = first === 0;
    byId("next-page").disabled = end === count;
  }

  /** @param {Func} func */
  #row(func) {
    const name = element("button", "name", func.name);
    name.title = `Show ${func.name} in the flame graph`;
    name.addEventListener("click", () => this.#open(func, "graph"));
    const links = element("div", "", this.#display.palette.swatch(styleOf(func)), name);
    // Without self time, a function has no box in the inverted graph's top row.
    if (func.self > 0) {
      const callers = element("button", "callers", "Callers");
      callers.ariaLabel = `Callers of ${func.name}`;
      callers.title = "Split its self time by caller, in the inverted graph";
      callers.addEventListener("click", () => this.#open(func, "inverted"));
      links.append(callers);
    }
    const file = element("td", "file", func.file);
    file.title = func.file;
    const { comparison } = this.#display.profile;
    const amounts = comparison ? this.#changes(comparison, func) : [this.#amount(func.self), this.#amount(func.total)];
    if (this.#display.profile.isMixed) amounts.push(this.#amount(func.waiting, func.total));
    return element("tr", "", ...amounts, element("td", "", links), file);
  }

  /**
   * @param {Comparison} comparison
   * @param {Func} func
   */
  #changes(comparison, { own, baseOwn, total, baseTotal }) {
    const cells = [
      [own, baseOwn],
      [total, baseTotal],
    ].map(([sum, base]) => {
      const { before, now, difference, relative } = comparison.describe(sum, base);
      const change = element("div", "", element("span", "", difference), element("span", "", relative));
      const strength = changeStrength(sum, base);
      if (strength) change.style.boxShadow = `inset 4px 0 ${this.#display.palette.change(strength)}`;
      return [change, element("div", "sides", `${before} \u2192 ${now}`)].map((cell) => element("td", "amount", cell));
    });
    return [cells[0][0], cells[1][0], cells[0][1], cells[1][1]];
  }

  /**
   * @param {number} value
   * @param {number} [whole]
   */
  #amount(value, whole = this.#display.profile.total) {
    const { profile } = this.#display;
    const share = formatShare(value, whole);
    const bar = element("div", "", element("span", "", share), element("span", "", profile.amount(value)));
    bar.style.setProperty("--share", `${(100 * value) / whole}%`);
    bar.title = profile.amounts(value).join(", ");
    return element("td", "amount", bar);
  }
}
