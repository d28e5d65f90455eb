import { payOrder } from "../host-client.ts";
import { useAction } from "../mutations.ts";
import type { MutationPayload, Order } from "../operations.ts";
import { isHold, type OrderStore } from "../orders.ts";
import { refreshQueries } from "../queries.ts";
import { OrderSummary } from "./OrderSummary.tsx";

/** The unpaid orders. It sticks to the bottom of the viewport, so that Pay is always visible. */
export function HoldTray({ orderStore }: { orderStore: OrderStore }) {
  const holds = orderStore.orders.filter(isHold);
  if (holds.length === 0) return null;
  return (
    <section class="tray list" aria-label="Unpaid orders">
      <ul>
        {holds.map((order) => (
          <HoldRow key={order.id} order={order} orderStore={orderStore} />
        ))}
      </ul>
    </section>
  );
}

function HoldRow({ order, orderStore }: { order: Order; orderStore: OrderStore }) {
  const { runAction, isPending, errorMessage } = useAction();
  // The refresh shows the payment even while `myOrders` is disconnected.
  const payAndRefresh = (): Promise<MutationPayload> => payOrder(order.id).finally(() => refreshQueries("orders"));
  return (
    <li>
      <OrderSummary order={order} />
      <button class="secondary" disabled={isPending} onClick={() => runAction(() => orderStore.cancelOrder(order.id))}>
        Cancel
      </button>
      <button disabled={isPending} onClick={() => runAction(payAndRefresh)}>
        Pay
      </button>
      {errorMessage && <p role="alert">{errorMessage}</p>}
    </li>
  );
}
