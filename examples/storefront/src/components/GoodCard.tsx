import { type ActionName, getGoodState } from "../good-state.ts";
import { executeOperation } from "../graphql-client.ts";
import { type Action, useAction } from "../mutations.ts";
import {
  ENTER_RAFFLE,
  type Good,
  JOIN_WAITLIST,
  LEAVE_WAITLIST,
  type Range,
  WITHDRAW_FROM_RAFFLE,
} from "../operations.ts";
import type { OrderStore } from "../orders.ts";
import { formatMoney } from "../shop.ts";
import { formatSpecs } from "../specs.ts";

type Props = { good: Good; range: Range; now: number; orderStore: OrderStore };

export function GoodCard({ good, range, now, orderStore }: Props) {
  const { runAction, isPending, errorMessage } = useAction();
  const orders = orderStore.orders.filter((order) => order.promotionGood.id === good.id);
  const state = getGoodState(good, range, orders, now);
  const specs = formatSpecs(good.specs);
  const discountPercent = Math.floor(100 * (1 - Number(good.price) / Number(good.originalPrice)));

  const createAction =
    (mutation: typeof JOIN_WAITLIST): Action =>
    async () =>
      (await executeOperation(mutation, { goodId: good.id })).payload;
  const buttons: Record<ActionName, { label: string; isPrimary: boolean; action: Action }> = {
    buy: { label: "Buy", isPrimary: true, action: () => orderStore.placeOrder(good.id) },
    joinWaitlist: { label: "Join waitlist", isPrimary: false, action: createAction(JOIN_WAITLIST) },
    leaveWaitlist: { label: "Leave", isPrimary: false, action: createAction(LEAVE_WAITLIST) },
    enterRaffle: { label: "Enter", isPrimary: true, action: createAction(ENTER_RAFFLE) },
    withdrawFromRaffle: { label: "Withdraw", isPrimary: false, action: createAction(WITHDRAW_FROM_RAFFLE) },
  };
  const button = "action" in state && buttons[state.action];

  return (
    <article class="card good" aria-label={specs ? `${good.name}, ${specs}` : good.name}>
      <div class="image" style={{ "--hue": good.name.length * 47 }}>
        {good.imageUrl ? <img src={good.imageUrl} alt="" /> : <span aria-hidden="true">{[...good.name][0]}</span>}
        {discountPercent > 0 && <mark>−{discountPercent}%</mark>}
      </div>
      <h2>
        {good.name} <small>{specs}</small>
      </h2>
      <p class="price">
        <strong>{formatMoney(good.price)}</strong>{" "}
        {good.originalPrice !== good.price && <s>{formatMoney(good.originalPrice)}</s>}
      </p>
      <p class="stock">
        {state.hasStockBar && (
          <progress
            aria-label="Stock left"
            value={good.remaining}
            max={good.remaining + good.reserved + good.sold || 1}
          />
        )}
        {state.caption}
      </p>
      {button && (
        <button
          class={button.isPrimary ? "" : "secondary"}
          disabled={isPending}
          onClick={() => runAction(button.action)}
        >
          {button.label}
        </button>
      )}
      {"badge" in state && <span class="badge">{state.badge}</span>}
      {good.raffleEntry && <small class="entry-id">Your entry in the public list: {good.raffleEntry.id}</small>}
      {errorMessage && <p role="alert">{errorMessage}</p>}
    </article>
  );
}
