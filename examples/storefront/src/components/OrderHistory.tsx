import { isHold, type OrderStore } from "../orders.ts";
import { LoadMoreButton } from "./LoadMoreButton.tsx";
import { OrderSummary } from "./OrderSummary.tsx";

/** The orders that are no longer held. `HoldTray` shows the others. */
export function OrderHistory({ orderStore: { orders, history } }: { orderStore: OrderStore }) {
  const closedOrders = orders.filter((order) => !isHold(order));
  if (closedOrders.length === 0 && !history.hasNextPage) return null;
  return (
    <section class="card list" aria-label="Your orders">
      <h2>Your orders</h2>
      <ul>
        {closedOrders.map((order) => (
          <li key={order.id}>
            <OrderSummary order={order} />
          </li>
        ))}
      </ul>
      <LoadMoreButton pages={history} label="Show older orders" />
    </section>
  );
}
