import type { Range } from "./operations.ts";

export type Raffle = NonNullable<Range["raffle"]>;
export type RafflePhase = "upcoming" | "open" | "closed";

/** Uses the clock instead of `Raffle.status`, so that entries open and close on time between two refreshes. */
export function getRafflePhase({ entriesOpenAt, entriesCloseAt }: Raffle, now: number): RafflePhase {
  if (now < Date.parse(entriesOpenAt)) return "upcoming";
  return now < Date.parse(entriesCloseAt) ? "open" : "closed";
}
