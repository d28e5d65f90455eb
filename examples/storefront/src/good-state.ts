// Decides what a good's card shows, and which action its button offers.

import type { Good, Order, Range } from "./operations.ts";
import { isHold } from "./orders.ts";
import { getRafflePhase, type Raffle } from "./raffles.ts";
import { getPhase, isShopperExcluded } from "./ranges.ts";

export type ActionName = "buy" | "joinWaitlist" | "leaveWaitlist" | "enterRaffle" | "withdrawFromRaffle";

/** A card has either an `action`, or a `badge` that says why there is none. */
export type GoodState = { caption: string; hasStockBar: boolean } & ({ action: ActionName } | { badge: string });

/** `orders` are the shopper's orders for this good. */
export function getGoodState(good: Good, range: Range, orders: Order[], now: number): GoodState {
  const phase = getPhase(range, now);
  const heldQuantity = orders.filter(isHold).reduce((sum, order) => sum + order.quantity, 0);
  const holdCaption = heldQuantity > 0 ? `${heldQuantity} held for you` : undefined;

  // The status is also ENDED for a good that was removed or discontinued during its range.
  if (phase === "ended" || good.status === "ENDED") {
    return { caption: holdCaption ?? "", hasStockBar: false, badge: "Ended" };
  }
  if (range.raffle && !holdCaption && (phase === "upcoming" || range.raffle.status !== "DRAWN")) {
    return getRaffleState(good, range.raffle, now);
  }

  // Free units belong to the waitlist while it has entries.
  const isAvailable = good.remaining > 0 && good.waitlistLength === 0;
  const stockCaption = isAvailable ? `${good.remaining} left` : undefined;
  const lossCaption = good.raffleEntry?.status === "LOST" ? "Your entry did not win" : undefined;
  const soldOutCaption = lossCaption ?? "Sold out";
  const isPurchased = orders.some((order) => order.status === "CONFIRMED");
  const captionParts = [holdCaption, stockCaption, !holdCaption && isAvailable && `limit ${good.limitPerShopper}`];
  const caption = captionParts.filter(Boolean).join(" · ") || (isPurchased ? "You bought this" : soldOutCaption);
  const base = { caption, hasStockBar: true };

  if (phase === "upcoming") return { ...base, badge: "Upcoming" };
  if (good.paused) return { ...base, badge: "Paused" };
  if (good.waitlistPosition) {
    // An entry that lost stays on the waitlist, in case units are added or refunded.
    return { ...base, caption: lossCaption ?? `No. ${good.waitlistPosition} on the waitlist`, action: "leaveWaitlist" };
  }
  if (!holdCaption && isShopperExcluded(range, now)) return { ...base, badge: "Not eligible" };
  // The allowance comes from a query, which can lag behind the shopper's orders.
  const isLimitReached = good.shopperAllowance === 0 || heldQuantity >= good.limitPerShopper;
  if (holdCaption && (!isAvailable || isLimitReached)) return { ...base, badge: "Pay below" };
  if (isLimitReached) return { ...base, badge: "Limit reached" };
  return { ...base, action: isAvailable ? "buy" : "joinWaitlist" };
}

function getRaffleState(good: Good, raffle: Raffle, now: number): GoodState {
  const { raffleEntry: entry, remaining } = good;
  const entryCount = good.raffleEntryCount ?? 0;
  const counts = `${remaining} available · ${entryCount} ${entryCount === 1 ? "entry" : "entries"}`;
  const base = { caption: entry ? "You are entered" : counts, hasStockBar: false };
  if (entry?.rank) return { ...base, caption: `Your rank is ${entry.rank} · ${remaining} available`, badge: "Drawn" };
  switch (getRafflePhase(raffle, now)) {
    case "upcoming":
      return { ...base, badge: "Upcoming" };
    case "open":
      return { ...base, action: entry ? "withdrawFromRaffle" : "enterRaffle" };
    case "closed":
      return { ...base, badge: "Entries closed" };
  }
}
