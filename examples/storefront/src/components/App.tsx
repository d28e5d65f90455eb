import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { executeOperation } from "../graphql-client.ts";
import { type Activity, BOARD } from "../operations.ts";
import { useOrderStore } from "../orders.ts";
import { findDefaultRange } from "../ranges.ts";
import { setShop, useServerTime } from "../shop.ts";
import { AwardList } from "./AwardList.tsx";
import { ChannelLinks } from "./ChannelLinks.tsx";
import { GoodList } from "./GoodList.tsx";
import { HoldTray } from "./HoldTray.tsx";
import { LotteryCard } from "./LotteryCard.tsx";
import { OrderHistory } from "./OrderHistory.tsx";
import { QueryStatus } from "./QueryStatus.tsx";
import { RaffleSummary } from "./RaffleSummary.tsx";
import { SaleHeader } from "./SaleHeader.tsx";

export function App({ channel }: { channel: string }) {
  const query = useQuery({
    queryKey: ["board", channel],
    async queryFn() {
      const data = await executeOperation(BOARD, { channel });
      setShop(data.shop);
      return data;
    },
  });
  if (!query.data)
    return (
      <main>
        <QueryStatus query={query} />
      </main>
    );
  return (
    <>
      <ChannelLinks channels={query.data.channels} currentChannel={channel} />
      <SalePage activity={query.data.board} />
    </>
  );
}

function SalePage({ activity }: { activity: Activity | null }) {
  const now = useServerTime();
  const orderStore = useOrderStore();
  const [selectedRangeId, setSelectedRangeId] = useState<string>();
  const ranges = activity?.ranges ?? [];
  const range = ranges.find(({ id }) => id === selectedRangeId) ?? findDefaultRange(ranges, now);
  return (
    <>
      <SaleHeader
        title={activity?.name ?? "No sale today"}
        ranges={ranges}
        selectedRange={range}
        now={now}
        onSelect={setSelectedRangeId}
      />
      <main>
        {range?.raffle && <RaffleSummary raffle={range.raffle} startsAt={range.startsAt} now={now} />}
        {range && <GoodList key={range.id} range={range} now={now} orderStore={orderStore} />}
        <LotteryCard />
        <AwardList />
        <OrderHistory orderStore={orderStore} />
      </main>
      <HoldTray orderStore={orderStore} />
    </>
  );
}
