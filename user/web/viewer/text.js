// Formats counts, amounts, shares and times.

const formatCount = new Intl.NumberFormat("en-US").format;
const formatAmount = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 }).format;

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
const formatPlural = (count, one, many) => `${formatCount(count)} ${count === 1 ? one : many}`;

/**
 * A nonzero share is never shown as 0%, nor a partial one as 100%.
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  if (part === 0) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (percent < 0.01) return "<0.01%";
  if (percent > 99.9) return ">99.9%";
  return `${percent.toFixed(percent < 1 ? 2 : 1)}%`;
}

/**
 * Three significant digits up to 1,000 s. Seconds are the largest unit, since CPU time is compared in them.
 * @param {number} nanoseconds
 */
function formatTime(nanoseconds) {
  if (nanoseconds === 0) return "0 s";
  let value = nanoseconds;
  for (const unit of ["ns", "\u00b5s", "ms", "s"]) {
    if (value < 999.5) return `${value.toPrecision(3)} ${unit}`;
    value /= 1000;
  }
  return `${formatCount(Math.round(nanoseconds / 1e9))} s`;
}

/**
 * FNV-1a, as an unsigned number of 32 bits.
 * @param {string} text
 */
function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/**
 * Keeps `length` characters of a text. The last part of a qualified name or of a path comes first, since that is where
 * they differ. If even that is too long, it loses its middle.
 * @param {string} text
 * @param {number} length
 * @returns {string}
 */
function shorten(text, length) {
  if (text.length <= length) return text;
  const separator = text.includes("/") ? "/" : text.includes("::") ? "::" : ".";
  const last = text.startsWith("[") ? text : (text.split(separator).pop() ?? "");
  if (last.length > length && last !== text) return shorten(last, length);
  const head = last === text ? Math.ceil(length / 2) : Math.min(Math.floor(length / 4), length - last.length);
  // Half of a surrogate pair would be drawn as a box.
  const start = text.slice(0, head).replace(/[\ud800-\udbff]$/, "");
  return `${start}\u2026${text.slice(text.length - (length - head)).replace(/^[\udc00-\udfff]/, "")}`;
}
