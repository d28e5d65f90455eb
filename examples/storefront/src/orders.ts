// The shopper's orders: the history from a query, with changes from `myOrders` and from mutation responses.

import { useState } from "preact/hooks";
import { executeOperation } from "./graphql-client.ts";
import { sendWithIdempotencyKey } from "./mutations.ts";
import {
  CANCEL_ORDER,
  type MutationPayload,
  MY_ORDERS,
  type Order,
  ORDER_BY_ID,
  ORDERS,
  PLACE_ORDER,
} from "./operations.ts";
import { queryClient, refreshQueries, usePaginatedQuery } from "./queries.ts";
import { useSubscription } from "./subscriptions.ts";

/** Every transition goes to a higher rank, so of two copies of an order, the one with the higher rank is newer. */
const STATUS_RANK: Record<Order["status"], number> = {
  RESERVED: 0,
  EXPIRED: 1,
  CANCELLED: 1,
  CONFIRMED: 2,
  REFUNDED: 3,
};

/** Keeps the latest copy of each order, and sorts them newest first. */
function mergeOrders(orders: Order[]): Order[] {
  const byRank = orders.toSorted((left, right) => STATUS_RANK[left.status] - STATUS_RANK[right.status]);
  const byId = new Map(byRank.map((order) => [order.id, order]));
  return [...byId.values()].toSorted((left, right) => Date.parse(right.createdAt) - Date.parse(left.createdAt));
}

export const isHold = (order: Order): boolean => order.status === "RESERVED";

export function useOrderStore() {
  const [updates, setUpdates] = useState<Order[]>([]);
  const history = usePaginatedQuery(["orders"], async (after) => (await executeOperation(ORDERS, { after })).orders, {
    refetchInterval: false,
  });

  function applyUpdate(order: Order | null): void {
    if (order) setUpdates((previous) => mergeOrders([...previous, order]));
  }

  async function refreshOrder(orderId: string): Promise<void> {
    const { order } = await queryClient.query({
      queryKey: ["order", orderId],
      queryFn: () => executeOperation(ORDER_BY_ID, { orderId }),
    });
    applyUpdate(order);
  }

  useSubscription(
    MY_ORDERS,
    {},
    {
      onData({ myOrders }) {
        applyUpdate(myOrders);
        // An order also changes allowances, waitlist positions and earned draws.
        refreshQueries("shopper");
      },
      // A new subscription resends the open holds, but not the orders that closed while it was down.
      onRestart() {
        // A hold may be older than the loaded history. It stays listed meanwhile, so its row keeps a payment's state.
        for (const { id } of updates.filter(isHold)) refreshOrder(id).catch(console.error);
        refreshQueries("orders");
        refreshQueries("shopper");
      },
    },
  );

  async function placeOrder(goodId: string): Promise<MutationPayload> {
    const { orderPlace } = await sendWithIdempotencyKey(`order:${goodId}`, (idempotencyKey) =>
      executeOperation(PLACE_ORDER, { goodId, idempotencyKey }),
    );
    const { order } = orderPlace;
    applyUpdate(order);
    // The key of a request whose response was lost returns that request's order, which may have closed since.
    if (order && !isHold(order)) {
      const outcome = order.status === "CONFIRMED" ? "is paid" : "is no longer open";
      throw new Error(`Your earlier attempt created an order, which ${outcome}. Nothing new was ordered.`);
    }
    return orderPlace;
  }

  async function cancelOrder(orderId: string): Promise<MutationPayload> {
    const { orderCancel } = await executeOperation(CANCEL_ORDER, { orderId });
    applyUpdate(orderCancel.order);
    return orderCancel;
  }

  return { orders: mergeOrders([...history.nodes, ...updates]), history, placeOrder, cancelOrder };
}

export type OrderStore = ReturnType<typeof useOrderStore>;
