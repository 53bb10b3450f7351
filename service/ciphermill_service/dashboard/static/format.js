/** Figures in words. */

export const NONE = "–";

const MICROSECONDS = /** @type {const} */ ([1e-6, "µs"]);
/** @type {Record<string, (readonly [number, string])[]>} */
const SCALES = {
  s: [[1, "s"], [1e-3, "ms"], MICROSECONDS],
  bytes: [
    [1e9, "GB"],
    [1e6, "MB"],
    [1e3, "kB"],
  ],
};

const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Three significant digits, or all those before the point. @param {number} value */
export function digits(value) {
  return (Math.abs(value) >= 100 ? WHOLE : SIGNIFICANT).format(value);
}

/** @param {number | null | undefined} value @param {string} unit */
export function amount(value, unit) {
  if (value === null || value === undefined) return NONE;
  if (unit === "×") return `${digits(value)}×`;
  const scales = SCALES[unit] ?? [];
  // Rounded first, so that 0.9999 s is "1 s" and not "1,000 ms".
  const size = Math.abs(Number(value.toPrecision(3)));
  const [scale, name] = scales.find(([least]) => size >= least) ?? scales.at(-1) ?? [1, unit];
  return `${digits(value / scale)} ${name}`;
}

/** @param {number | null | undefined} value */
export function seconds(value) {
  return amount(value, "s");
}

/** As a stopwatch shows it. @param {number} totalSeconds */
export function duration(totalSeconds) {
  const whole = Math.max(0, Math.floor(totalSeconds));
  return `${Math.floor(whole / 60)}:${`${whole % 60}`.padStart(2, "0")}`;
}

/** In the shortest unit of time that holds one. @param {number} perSecond */
export function rate(perSecond) {
  if (perSecond >= 1 || perSecond === 0) return `${digits(perSecond)}/s`;
  return perSecond >= 1 / 60 ? `${digits(60 * perSecond)}/min` : `${digits(3600 * perSecond)}/h`;
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${WHOLE.format(100 * share)}%`;
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** In the reader's time zone. @param {string} timestamp */
export function moment(timestamp) {
  const date = new Date(timestamp);
  return Number.isNaN(date.getTime()) ? timestamp : MOMENT.format(date);
}
