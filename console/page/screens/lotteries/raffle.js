// One raffle: its schedule, its goods, its entries and results, and the data that verifies its draw.

import { h } from "preact";
import { formatDateTime, formatNumber, formatRange, NO_VALUE } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { usePage } from "../../lib/pagination.js";
import { useQuery } from "../../lib/query.js";
import { formatHref, updateParameters } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { Card, PageHeader, renderGood, StatusBadge, ValueList } from "../../ui/display.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { renderPagedTable } from "../../ui/table.js";

const POLL_MS = 5000;

const RAFFLE = gql`
  query Raffle($id: ID!) {
    raffle(rangeId: $id) {
      status
      entriesOpenAt
      entriesCloseAt
      entryCount
      drawnAt
      guarantee
      seedHash
      seed
      entryListHash
      beacon {
        round
      }
      range {
        name
        startsAt
        endsAt
        activity {
          id
          name
        }
      }
    }
  }
`;
const GOODS = gql`
  query RaffleGoods($id: ID!, $after: String) {
    range(id: $id) {
      promotionGoods(first: 10, after: $after) {
        nodes {
          id
          name
          imageUrl
          specs {
            value
          }
          sku {
            id
          }
          quantity
          raffleEntryCount
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`;
const ENTRIES = gql`
  query RaffleEntries($id: ID!, $promotionGoodId: ID, $after: String) {
    raffle(rangeId: $id) {
      entries(promotionGoodId: $promotionGoodId, first: 50, after: $after) {
        nodes {
          id
          status
          rank
          shopperId
          order {
            id
          }
          promotionGood {
            name
            imageUrl
            specs {
              value
            }
            sku {
              id
            }
          }
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`;

/** @param {ScreenProps} props */
export function RaffleScreen({ id, parameters }) {
  return renderQuery(useQuery(RAFFLE, { id }, POLL_MS), ({ raffle }) => {
    if (!raffle) return renderNotFound("raffle", id);
    const { range, beacon, seedHash, seed, entryListHash } = raffle;
    return [
      h(
        PageHeader,
        {
          title: formatRange(range),
          status: raffle.status,
          subtitle: range.activity?.name,
          back: { href: "#/lotteries/raffles", label: "Raffles" },
        },
        h(Button, {
          label: "Open live view",
          icon: "pulse",
          href: formatHref("/live", { activity: range.activity?.id, range: id }),
        }),
      ),
      h(ValueList, {
        variant: "figures",
        entries: [
          ["Entries", formatNumber(raffle.entryCount)],
          ["Entries open", formatDateTime(raffle.entriesOpenAt)],
          ["Entries close", formatDateTime(raffle.entriesCloseAt)],
          ["Drawn", formatDateTime(raffle.drawnAt)],
        ],
      }),
      h(GoodsCard, { id, isDrawn: raffle.status === "DRAWN" }),
      h(EntriesCard, { id, promotionGoodId: parameters.good }),
      h(
        Card,
        { title: "Verification" },
        h(ValueList, {
          variant: "details",
          entries: [
            ["Guarantee", raffle.guarantee],
            beacon && ["drand round", beacon.round],
            seedHash && ["Seed hash", h("code", null, seedHash)],
            seed && ["Seed", h("code", null, seed)],
            entryListHash && ["Entry list hash", h("code", null, entryListHash)],
          ],
        }),
      ),
    ];
  });
}

/** @param {{id: string, isDrawn: boolean}} props */
const GoodsCard = ({ id, isDrawn }) =>
  h(
    Card,
    { title: "Goods" },
    renderPagedTable(
      usePage(GOODS, { id }, (data) => data.range?.promotionGoods, POLL_MS),
      {
        label: "Goods",
        emptyTitle: "This raffle has no goods",
        columns: [
          { title: "Product", kind: "wide", render: (good) => renderGood(good) },
          { title: "Units", kind: "number", render: ({ quantity }) => formatNumber(quantity) },
          { title: "Entries", kind: "number", render: ({ raffleEntryCount }) => formatNumber(raffleEntryCount ?? 0) },
          isDrawn && {
            title: "Actions",
            kind: "actions",
            render: (good) =>
              h(Button, {
                label: "Show ranking",
                accessibleName: `Show ranking: ${good.name}`,
                variant: "subtle",
                onClick: () => updateParameters({ good: good.id }),
              }),
          },
        ],
      },
    ),
  );

/** @param {{id: string, promotionGoodId?: string}} props */
const EntriesCard = ({ id, promotionGoodId }) =>
  h(
    Card,
    {
      title: promotionGoodId ? "Ranking" : "Entries",
      actions:
        promotionGoodId &&
        h(Button, { label: "Show all entries", onClick: () => updateParameters({ good: undefined }) }),
    },
    renderPagedTable(
      usePage(ENTRIES, { id, promotionGoodId }, (data) => data.raffle?.entries, POLL_MS),
      {
        label: "Entries",
        emptyTitle: "No entries yet",
        columns: [
          { title: "Rank", kind: "number", render: ({ rank }) => (rank === null ? NO_VALUE : formatNumber(rank)) },
          { title: "Shopper", render: ({ shopperId }) => shopperId },
          { title: "Product", kind: "wide", render: ({ promotionGood }) => promotionGood && renderGood(promotionGood) },
          {
            title: "Order",
            render: ({ order }) => (order ? h("a", { href: `#/orders/${order.id}` }, order.id) : NO_VALUE),
          },
          { title: "Status", render: ({ status }) => h(StatusBadge, { status }) },
        ],
      },
    ),
  );
