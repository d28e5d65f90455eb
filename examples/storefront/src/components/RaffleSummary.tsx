import { getRafflePhase, type Raffle } from "../raffles.ts";
import { formatTime } from "../shop.ts";

type Props = { raffle: Raffle; startsAt: string; now: number };

export function RaffleSummary(props: Props) {
  return (
    <section class="card raffle" aria-label="Raffle">
      <h2>Raffle</h2>
      <p>{describeRaffle(props)}</p>
      <details>
        <summary>How the draw can be verified</summary>
        {props.raffle.guarantee}
      </details>
    </section>
  );
}

function describeRaffle({ raffle, startsAt, now }: Props): string {
  if (raffle.status === "CANCELLED") return "This raffle ended without a draw.";
  if (raffle.status === "DRAWN") {
    return `The draw is complete. From ${formatTime(startsAt)}, units go to entries in rank order; unpaid units pass to the next.`;
  }
  if (getRafflePhase(raffle, now) === "closed") return "Entries are closed. The draw is pending.";
  return (
    `Enter between ${formatTime(raffle.entriesOpenAt)} and ${formatTime(raffle.entriesCloseAt)}, once per product. ` +
    `Entering early is no advantage. Winners can pay from ${formatTime(startsAt)}.`
  );
}
