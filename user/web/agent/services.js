/// <reference path="../common.js" />
// The services: their colours, the legend of the busiest, and the menu of all.

import { durationText, rateText } from "./text.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

const LAYER_COLOURS = 6;

export const REST_COLOUR = "var(--layer-rest)";

export class Services {
  #choose;
  /** @type {(string | null)[]} The service that has each colour. */
  #coloured = Array(LAYER_COLOURS).fill(null);
  #menuNames = "";

  /** @param {(service: string) => void} choose */
  constructor(choose) {
    this.#choose = choose;
    byId("service").addEventListener("change", () => choose(byId("service").value));
  }

  /** @param {string} service */
  colourOf(service) {
    const index = this.#coloured.indexOf(service);
    return index < 0 ? "var(--muted)" : `var(--layer-${index})`;
  }

  /**
   * @param {Timeline | null} timeline
   * @param {string} selected
   * @param {string} unit
   */
  show(timeline, selected, unit) {
    this.#showMenu(timeline?.answer.services.map(({ name }) => name) ?? [], selected);
    if (timeline) this.#showLegend(timeline, selected, unit);
  }

  /**
   * An open menu would lose its place if its options were replaced, so they are kept while they are the same.
   * @param {string[]} found
   * @param {string} selected
   */
  #showMenu(found, selected) {
    const menu = byId("service");
    const names = [...new Set([...found, selected])].filter(Boolean).sort();
    if (this.#menuNames !== JSON.stringify(names)) menu.replaceChildren(new Option("All services", ""), ...names.map((name) => new Option(name, name)));
    if (menu.value !== selected) menu.value = selected;
    this.#menuNames = JSON.stringify(names);
  }

  /**
   * A service keeps its colour for as long as it is among the busiest.
   * @param {string[]} busiest
   */
  #assignColours(busiest) {
    for (const name of busiest.filter((each) => !this.#coloured.includes(each))) {
      this.#coloured[this.#coloured.findIndex((holder) => holder === null || !busiest.includes(holder))] = name;
    }
  }

  /**
   * A service's button is reused, so that a refresh takes away neither the focus nor a click that has begun.
   * @param {Timeline} timeline
   * @param {string} selected
   * @param {string} unit
   */
  #showLegend({ answer, covered, missing }, selected, unit) {
    const busiest = answer.services.slice(0, LAYER_COLOURS);
    const old = Array.from(byId("legend").querySelectorAll("button"));
    this.#assignColours(busiest.map(({ name }) => name));
    const buttons = busiest.map(({ name, cpu }) => {
      const button = old.find(({ value }) => value === name) ?? this.#makeButton(name);
      const [swatch, , rate] = /** @type {HTMLElement[]} */ (Array.from(button.children));
      swatch.style.background = selected && selected !== name ? REST_COLOUR : this.colourOf(name);
      rate.textContent = rateText(cpu / covered);
      button.title = `${name}: ${rate.textContent} ${unit} on average over the strip`;
      button.ariaPressed = String(name === selected);
      return button;
    });
    const focused = buttons.find((button) => button === document.activeElement);
    if (buttons.length !== old.length || buttons.some((button, index) => button !== old[index])) byId("legend").replaceChildren(...buttons);
    focused?.focus({ preventScroll: true });
    byId("gaps").textContent = missing ? `No windows for ${durationText(missing)}` : "";
  }

  /** @param {string} name */
  #makeButton(name) {
    const button = element("button", "", element("i", ""), element("span", "name", name), element("span", "faint"));
    button.value = name;
    button.addEventListener("click", () => this.#choose(button.ariaPressed === "true" ? "" : name));
    return button;
  }
}
