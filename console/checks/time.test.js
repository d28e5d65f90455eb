// Wall-clock times around clock changes, and the display of times and amounts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { formatMoney, formatPeriod, localizeTimes } from "../page/lib/format.js";
import { configureShop } from "../page/lib/shop.js";
import { parseTimeField, toInstant, toLocalTime } from "../page/lib/time.js";

/** @param {string} timeZone */
const setTimeZone = (timeZone) =>
  configureShop(/** @type {Api.Shop} */ ({ timeZone, now: "2031-11-11T00:00:00Z", currency: "USD" }));

test("a wall-clock time converts in both directions", () => {
  for (const [timeZone, instant] of Object.entries({
    UTC: "2031-11-11T10:30:00.000Z",
    "Asia/Kathmandu": "2031-11-11T04:45:00.000Z",
    "America/St_Johns": "2031-11-11T14:00:00.000Z",
    "Pacific/Kiritimati": "2031-11-10T20:30:00.000Z",
  })) {
    setTimeZone(timeZone);
    assert.equal(toInstant("2031-11-11T10:30"), instant);
    assert.equal(toLocalTime(instant), "2031-11-11T10:30");
  }
});

test("a skipped time moves forward, and a repeated time is its first occurrence", () => {
  setTimeZone("Europe/Berlin");
  assert.equal(toInstant("2031-03-30T02:30"), "2031-03-30T01:30:00.000Z");
  assert.equal(toInstant("2031-03-30T03:00"), "2031-03-30T01:00:00.000Z");
  assert.equal(toInstant("2031-10-26T02:30"), "2031-10-26T00:30:00.000Z");
  assert.equal(toInstant("2031-10-26T03:00"), "2031-10-26T02:00:00.000Z");
});

test("an unedited field keeps the second occurrence of a repeated time", () => {
  setTimeZone("Europe/Berlin");
  assert.equal(parseTimeField("2031-10-26T02:30", "2031-10-26T01:30:00Z"), "2031-10-26T01:30:00Z");
  assert.throws(() => parseTimeField("soon"), /"soon" is not a date and time/);
});

test("a period names its second day and another year, and an amount keeps every digit", () => {
  setTimeZone("Asia/Shanghai");
  const startsAt = "2031-12-31T15:00:00Z";
  assert.equal(formatPeriod({ startsAt, endsAt: "2031-12-31T15:20:00Z" }), "Dec 31, 23:00 – 23:20");
  assert.equal(formatPeriod({ startsAt, endsAt: "2031-12-31T17:00:00Z" }), "Dec 31, 23:00 – Jan 1, 2032, 01:00");
  assert.equal(formatMoney("900719925474099.31"), "$900,719,925,474,099.31");
});

test("the API's UTC times are shown in the shop's zone, and an impossible one stays text", () => {
  setTimeZone("Asia/Shanghai");
  assert.equal(localizeTimes("2031-11-12 01:00:00 UTC, 2031-11-12T02:06:05.396749Z"), "Nov 12, 09:00, Nov 12, 10:06");
  assert.equal(localizeTimes("2031-99-12T01:00:00Z"), "2031-99-12T01:00:00Z");
});
