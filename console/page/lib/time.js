// Conversions between instants and wall-clock times in the shop's time zone.

import { shop } from "./shop.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** @type {Map<string, Intl.DateTimeFormat>} */
const offsetFormats = new Map();

/** @param {number} instant */
function getUtcOffsetMs(instant) {
  const { timeZone } = shop;
  const format = offsetFormats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  offsetFormats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(instant)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS);
}

/**
 * The wall-clock time as `2031-11-11T10:30:00`.
 * @param {string | number} instant
 */
export function toLocalSeconds(instant) {
  const milliseconds = new Date(instant).getTime();
  return new Date(milliseconds + getUtcOffsetMs(milliseconds)).toISOString().slice(0, 19);
}

/**
 * The wall-clock time as `2031-11-11T10:30`, which is the value of a `datetime-local` input.
 * @param {string | number} instant
 */
export const toLocalTime = (instant) => toLocalSeconds(instant).slice(0, 16);

/** @param {string | number} instant */
export const toLocalDate = (instant) => toLocalSeconds(instant).slice(0, 10);

/**
 * The instant of a wall-clock time, in RFC 3339. A time that a clock change repeats is its first occurrence, and one
 * that it skips is moved forward by the length of the gap.
 * @param {string} localTime
 */
export function toInstant(localTime) {
  const wallClock = Date.parse(`${localTime}Z`);
  if (Number.isNaN(wallClock)) throw new Error(`"${localTime}" is not a date and time, such as 2031-11-11T10:30.`);
  const byEarlierOffset = wallClock - getUtcOffsetMs(wallClock - DAY_MS);
  const byLaterOffset = wallClock - getUtcOffsetMs(wallClock + DAY_MS);
  const match = [byEarlierOffset, byLaterOffset].find((instant) => instant + getUtcOffsetMs(instant) === wallClock);
  return new Date(match ?? byEarlierOffset).toISOString();
}

/**
 * Like `toInstant` for an optional field. An unedited field keeps `original`, with its seconds and its UTC offset.
 * @param {string | undefined} localTime
 * @param {string | null} [original]
 */
export function parseTimeField(localTime, original) {
  if (!localTime) return undefined;
  return original && toLocalTime(original) === localTime ? original : toInstant(localTime);
}

/** @type {(date: string, dayCount: number) => string} */
export const addDays = (date, dayCount) => new Date(Date.parse(date) + dayCount * DAY_MS).toISOString().slice(0, 10);
