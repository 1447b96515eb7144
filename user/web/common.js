"use strict";

// DOM helpers and the theme switch, which the viewer and the agent's page share.

/**
 * Strings become text nodes, so a name from a target is never parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * The type is that of an input, so that `value`, `checked` and `disabled` need no cast.
 * @param {string} id
 */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

const currentTheme = () => (document.documentElement.dataset.theme === "dark" ? "dark" : "light");

/**
 * Applies the system's theme, and then follows both the system and the button #theme.
 * @param {() => void} changed Called each time that a theme is applied.
 */
function watchTheme(changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").ariaPressed = String(dark);
    changed();
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(currentTheme() === "light"));
  apply(system.matches);
}
