// Display formats. Times are in the shop's time zone and amounts in its currency.

import { getNow, shop } from "./shop.js";
import { DAY_MS, HOUR_MS, MINUTE_MS, toLocalDate, toLocalSeconds } from "./time.js";

export const NO_VALUE = "–";

const countFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dateFormat = new Intl.DateTimeFormat("en", { timeZone: "UTC", month: "short", day: "numeric" });
const weekdayFormat = new Intl.DateTimeFormat("en", { timeZone: "UTC", weekday: "short" });
/** @type {Intl.NumberFormat | undefined} */
let moneyFormat;

export const formatNumber = countFormat.format;
export const formatCompact = compactFormat.format;

/** @param {string | number} amount a decimal string is formatted without conversion to a float */
export function formatMoney(amount) {
  moneyFormat ??= new Intl.NumberFormat("en", { style: "currency", currency: shop.currency });
  return moneyFormat.format(/** @type {number} */ (amount));
}

/** @type {(ratio: number, maximumFractionDigits?: number) => string} */
export const formatPercent = (ratio, maximumFractionDigits = 0) =>
  ratio.toLocaleString("en", { style: "percent", maximumFractionDigits });

/** @type {(count: number, singular: string, plural?: string) => string} */
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

/** @param {string} date as `2031-11-11` */
export function formatDate(date) {
  const year = date.slice(0, 4);
  return dateFormat.format(Date.parse(date)) + (toLocalDate(getNow()).startsWith(year) ? "" : `, ${year}`);
}

/** @param {string} date as `2031-11-11` */
export const formatWeekday = (date) => weekdayFormat.format(Date.parse(date));

/** @type {(instant: string | number, hasSeconds?: boolean) => string} */
export const formatTime = (instant, hasSeconds) => toLocalSeconds(instant).slice(11, hasSeconds ? 19 : 16);

/** @type {(instant: string | number | null, hasSeconds?: boolean) => string} */
export const formatDateTime = (instant, hasSeconds) =>
  instant === null ? NO_VALUE : `${formatDate(toLocalDate(instant))}, ${formatTime(instant, hasSeconds)}`;

/** Converts the UTC times in a message or an audit entry of the API to the shop's zone. */
export const localizeTimes = (/** @type {string} */ text) =>
  text.replace(/(\d{4}-\d\d-\d\d)[ T]([\d:.]{8,})(?: UTC|Z|\+00:00)/g, (match, date, time) => {
    const instant = Date.parse(`${date}T${time}Z`);
    return Number.isNaN(instant) ? match : formatDateTime(instant);
  });

/** @param {{startsAt: string, endsAt: string}} period */
export function formatPeriod({ startsAt, endsAt }) {
  const isOneDay = toLocalDate(startsAt) === toLocalDate(endsAt);
  return `${formatDateTime(startsAt)} – ${isOneDay ? formatTime(endsAt) : formatDateTime(endsAt)}`;
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  /** @type {(unitMs: number, modulus: number) => number} */
  const getPart = (unitMs, modulus) => Math.floor(Math.max(milliseconds, 0) / unitMs) % modulus;
  if (milliseconds >= DAY_MS) return `${getPart(DAY_MS, Infinity)} d ${getPart(HOUR_MS, 24)} h`;
  if (milliseconds >= HOUR_MS) return `${getPart(HOUR_MS, 24)} h ${getPart(MINUTE_MS, 60)} min`;
  return `${getPart(MINUTE_MS, 60)} min ${getPart(1000, 60)} s`;
}

/** @param {string} value an enum value: `SOLD_OUT` becomes "Sold out" */
export const formatEnum = (value) => value.charAt(0) + value.slice(1).toLowerCase().replaceAll("_", " ");

/** @param {{name: string | null, startsAt: string, endsAt: string}} range */
export const formatRange = (range) => (range.name ? `${range.name} (${formatPeriod(range)})` : formatPeriod(range));

/** @param {Api.Spec[]} specs */
export const formatSpecs = (specs) => specs.map(({ value }) => value).join(" / ");

/** The price cut as a share of the original price. */
export const getDiscount = (/** @type {{price: string, originalPrice: string}} */ { price, originalPrice }) =>
  Number(originalPrice) > 0 ? (Number(originalPrice) - Number(price)) / Number(originalPrice) : 0;
