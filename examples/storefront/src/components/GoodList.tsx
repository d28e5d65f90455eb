import { useState } from "preact/hooks";
import { executeOperation } from "../graphql-client.ts";
import { GOODS, type Range, STOCK, type StockLevel } from "../operations.ts";
import type { OrderStore } from "../orders.ts";
import { usePaginatedQuery } from "../queries.ts";
import { useSubscription } from "../subscriptions.ts";
import { GoodCard } from "./GoodCard.tsx";
import { LoadMoreButton } from "./LoadMoreButton.tsx";
import { QueryStatus } from "./QueryStatus.tsx";

/** The API's limit on a list argument. With more goods on the page, the subscription covers the whole range. */
const MAX_SUBSCRIBED_IDS = 1_000;

export function GoodList({ range, now, orderStore }: { range: Range; now: number; orderStore: OrderStore }) {
  const pages = usePaginatedQuery(
    ["shopper", "goods", range.id],
    async (after) => (await executeOperation(GOODS, { rangeId: range.id, after })).range?.promotionGoods,
  );
  const { nodes: goods, query } = pages;

  const [liveStock, setLiveStock] = useState({ levels: new Map<string, StockLevel>(), updatedAt: 0 });
  const goodIds = goods.length > MAX_SUBSCRIBED_IDS ? null : goods.map(({ id }) => id);
  const { isInterrupted } = useSubscription(
    STOCK,
    { rangeId: range.id, goodIds },
    {
      onData({ slotStock }) {
        const changes = slotStock.goods.map((level) => [level.id, level] as const);
        setLiveStock(({ levels }) => ({ levels: new Map([...levels, ...changes]), updatedAt: Date.now() }));
      },
    },
  );
  const isLiveStockStale = isInterrupted && query.dataUpdatedAt > liveStock.updatedAt;

  return (
    <>
      <QueryStatus query={query} />
      {isInterrupted && (
        <p class="note" role="status">
          Reconnecting… The stock shown may be out of date.
        </p>
      )}
      {query.isSuccess && goods.length === 0 && <p class="note">No goods are listed in this range.</p>}
      {goods.map((good) => (
        <GoodCard
          key={good.id}
          good={isLiveStockStale ? good : { ...good, ...liveStock.levels.get(good.id) }}
          range={range}
          now={now}
          orderStore={orderStore}
        />
      ))}
      <LoadMoreButton pages={pages} label="Show more goods" />
    </>
  );
}
