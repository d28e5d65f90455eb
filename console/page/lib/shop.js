// The shop's clock, time zone and currency, which apply whatever the browser's own settings are.

export const shop = { timeZone: "UTC", currency: "USD", rehearsal: false, clockOffsetMs: 0 };

/** @param {Api.Shop} settings */
export function configureShop({ now, timeZone, currency, rehearsal }) {
  Object.assign(shop, { timeZone, currency, rehearsal, clockOffsetMs: Date.parse(now) - Date.now() });
}

/** The shop's clock, in milliseconds since the epoch. */
export const getNow = () => Date.now() + shop.clockOffsetMs;

/** @type {(period: {startsAt: string, endsAt: string}) => "UPCOMING" | "RUNNING" | "ENDED"} */
export function getPhase({ startsAt, endsAt }) {
  if (getNow() < Date.parse(startsAt)) return "UPCOMING";
  return getNow() < Date.parse(endsAt) ? "RUNNING" : "ENDED";
}

/**
 * The running period, or else the next one, or else the latest one.
 * @template {{startsAt: string, endsAt: string}} Period
 * @param {Period[]} periods
 */
export function findCurrent(periods) {
  const sorted = periods.toSorted((a, b) => Date.parse(a.startsAt) - Date.parse(b.startsAt));
  return (
    sorted.findLast((period) => getPhase(period) === "RUNNING") ??
    sorted.find((period) => getPhase(period) === "UPCOMING") ??
    sorted.at(-1)
  );
}
