import type { Range } from "./operations.ts";

export type Phase = "upcoming" | "running" | "ended";

export function getPhase({ startsAt, endsAt }: Range, now: number): Phase {
  if (now < Date.parse(startsAt)) return "upcoming";
  return now < Date.parse(endsAt) ? "running" : "ended";
}

/** The running range that started last (ranges may overlap), or else the next one, or else the last one. */
export function findDefaultRange(ranges: Range[], now: number): Range | undefined {
  return (
    ranges.findLast((range) => getPhase(range, now) === "running") ??
    ranges.find((range) => getPhase(range, now) === "upcoming") ??
    ranges.at(-1)
  );
}

/** Whether the range is still restricted to shoppers whose attributes this shopper does not have. */
export function isShopperExcluded({ restrictedUntil, shopperEligible }: Range, now: number): boolean {
  return shopperEligible === false && restrictedUntil !== null && now < Date.parse(restrictedUntil);
}
