// Times and amounts as the page shows them. All times are milliseconds, and shown in the browser's time zone.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @param {number} time */
export const zoneOffset = (time) => new Date(time).getTimezoneOffset() * MINUTE;

/**
 * As "2026-12-25T03:10:00", which is also what an input for a date and time holds.
 * @param {number} time
 */
export const localTime = (time) => new Date(time + SECOND / 2 - zoneOffset(time)).toISOString().slice(0, 19);

/** @param {number} time */
export const dayText = (time) => new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });

/** @param {number} time */
export const timeText = (time) => `${dayText(time + SECOND / 2)}, ${localTime(time).slice(11)}`;

/** @param {{since: number, until: number}} range */
export function rangeText({ since, until }) {
  const isOneDay = localTime(since).slice(0, 10) === localTime(until).slice(0, 10);
  return `${timeText(since)} to ${isOneDay ? localTime(until).slice(11) : timeText(until)}`;
}

/** @param {number} time */
export function durationText(time) {
  if (time >= 2 * HOUR) return `${(time / HOUR).toFixed(1)} h`;
  if (time >= 2 * MINUTE) return `${(time / MINUTE).toFixed(1)} min`;
  return `${(time / SECOND).toFixed(1)} s`;
}

/** @param {number} rate In cores or threads. */
export const rateText = (rate) => (rate > 0 && rate < 0.005 ? "<0.01" : rate.toFixed(2));
