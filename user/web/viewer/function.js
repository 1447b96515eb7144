// The view of one function, without its two graphs: its figures, and its lines with their source text.

/** Generated code can have any number of lines. Beyond this many with time, the hottest are listed. */
const MAX_TIMED_LINES = 1000;

class FunctionView {
  #display;
  /** @type {{func: Func, palette: Palette} | null} */
  #shown = null;

  /** @param {Display} display */
  constructor(display) {
    this.#display = display;
  }

  /** @param {Func} func */
  show(func) {
    const { profile, palette } = this.#display;
    // Each part of the profile gets a new palette too.
    if (this.#shown?.func === func && this.#shown.palette === palette) return;
    this.#shown = { func, palette };
    const total = profile.total.at(func.id);
    /** @type {Figure[]} */
    const figures = [["Total", total]];
    if (profile.isRow[func.id]) figures.push(["Self", profile.self.at(func.id)]);
    byId("function-name").textContent = shorten(func.name, NAME_LENGTH);
    byId("function-name").title = func.name;
    byId("function-origin").replaceChildren(originOf(palette, profile.frames[func.id]));
    byId("function-figures").replaceChildren(figuresTable(profile, figures, []));
    const states = profile.states.map((style) => {
      const amounts = `${formatShare(total[style.state], total.total)} \u00b7 ${profile.amount(total[style.state])}`;
      return element("li", "", palette.swatch(style), `${style.title} `, element("span", "share", amounts));
    });
    byId("function-states").replaceChildren(...states);
    byId("sandwich").hidden = byId("show-in-graph").disabled = total.total === 0;
    this.#showLines(func);
  }

  /** @param {Func} func */
  #showLines(func) {
    const { profile } = this.#display;
    const all = profile.linesOf(func);
    const hottest = [...all].sort((a, b) => profile.total.total[b.id] - profile.total.total[a.id]).slice(0, MAX_TIMED_LINES);
    const timed = new Map(hottest.map((frame) => [frame.line, frame]));
    const excerpt = profile.excerpts?.[func.id];
    const texts = new Map(excerpt?.lines);
    const numbers = [...new Set([...timed.keys(), ...texts.keys()])].sort((a, b) => a - b);
    // A method is shown without the indentation of its class.
    const indents = [...texts.values()].map((text) => text.search(/\S/)).filter((indent) => indent >= 0);
    const indent = indents.reduce((least, next) => Math.min(least, next), Infinity);

    const rows = numbers.map((number, i) => {
      const row = this.#row(number, timed.get(number), texts.get(number)?.slice(indent) ?? "");
      row.classList.toggle("after-gap", texts.size > 0 && i > 0 && numbers[i - 1] < number - 1);
      row.classList.toggle("hot", number === hottest[0]?.line);
      return row;
    });
    byId("line-rows").replaceChildren(...rows);
    byId("lines").hidden = all.length === 0;
    byId("function").classList.toggle("with-source", texts.size > 0);
    byId("lines-note").textContent = [
      all.length > hottest.length ? `These are the hottest ${formatCount(hottest.length)} of ${formatCount(all.length)} lines.` : "",
      excerpt?.note ?? (!profile.excerpts && func.kind === "python" ? "For their text, give --embed-source to krait record or report." : ""),
    ].join(" ").trim();
    const scroller = byId("line-scroller");
    scroller.scrollTop = (rows.find((row) => row.classList.contains("hot"))?.offsetTop ?? 0) - scroller.clientHeight / 2;
  }

  /**
   * @param {number} number
   * @param {Frame | undefined} frame
   * @param {string} text
   */
  #row(number, frame, text) {
    const { profile } = this.#display;
    const amounts = [profile.self, profile.total].map(({ total }) => (frame ? amountCell(profile, total[frame.id], profile.total.total[frame.func.id]) : element("td", "")));
    if (frame && profile.states.length) amounts[1].append(statesBar(this.#display, profile.total.at(frame.id)));
    const line = element("th", "line", String(number));
    line.scope = "row";
    return element("tr", "", ...amounts, line, element("td", "code", text));
  }
}
