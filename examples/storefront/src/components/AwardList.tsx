import { executeOperation } from "../graphql-client.ts";
import { type Award, AWARDS } from "../operations.ts";
import { usePaginatedQuery } from "../queries.ts";
import { formatTime } from "../shop.ts";
import { AddressForm } from "./AddressForm.tsx";
import { LoadMoreButton } from "./LoadMoreButton.tsx";

/** Everything that the shopper has won, including in lotteries that have ended. */
export function AwardList() {
  const pages = usePaginatedQuery(
    ["shopper", "awards"],
    async (after) => (await executeOperation(AWARDS, { after })).awards,
  );
  if (pages.nodes.length === 0) return null;
  return (
    <section class="card list" aria-label="Your prizes">
      <h2>Your prizes</h2>
      <ul>
        {pages.nodes.map((award) => (
          <li key={award.id}>
            <p>
              {award.prize.name} {award.code && <code>{award.code}</code>}
              <small>{describeAward(award)}</small>
            </p>
            {award.prize.kind === "PHYSICAL" && award.status === "PENDING" && <AddressForm award={award} />}
          </li>
        ))}
      </ul>
      <LoadMoreButton pages={pages} label="Show more prizes" />
    </section>
  );
}

function describeAward({ status, prize, heldUntil, address, content, reference }: Award): string {
  switch (status) {
    case "HELD":
      return `On hold${heldUntil ? ` until at least ${formatTime(heldUntil)}` : ""}. You lose it if the order that earned this draw is refunded.`;
    case "REVOKED":
      return "Revoked, because the order that earned this draw was refunded.";
    case "PENDING":
      if (prize.kind !== "PHYSICAL") return "Your coupon is being issued.";
      return address ? `It will be shipped to ${address.name}, ${address.lines}.` : "Enter your address to receive it.";
    case "DELIVERED": {
      const descriptions = {
        TEXT: content,
        REDEEM_CODE: "Enter this code at checkout.",
        COUPON: "Issued.",
        PHYSICAL: "Shipped.",
      };
      return [descriptions[prize.kind], reference && `Reference: ${reference}`].filter(Boolean).join(" ");
    }
  }
}
