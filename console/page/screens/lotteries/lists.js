// The lists of lotteries, raffles and awards.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { formatDateTime, formatEnum, formatNumber, formatPeriod, formatRange, NO_VALUE } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { createPageLoader, filterPages, usePage, usePageLoader } from "../../lib/pagination.js";
import { formatHref } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { openDialog } from "../../ui/dialog.js";
import { Card, PageHeader, StatusBadge, Tabs, TwoLines } from "../../ui/display.js";
import { listEnumOptions, SelectField, TextField } from "../../ui/fields.js";
import { FilterBar } from "../../ui/form.js";
import { renderPagedTable } from "../../ui/table.js";

const TABS = { Lotteries: "/lotteries", Raffles: "/lotteries/raffles", Awards: "/lotteries/awards" };

const LOTTERIES = gql`
  query Lotteries($after: String) {
    lotteries(after: $after) {
      nodes {
        id
        name
        status
        startsAt
        endsAt
        drawCount
        totalDraws
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;
const RAFFLES = gql`
  query Raffles($after: String) {
    activities(first: 50, after: $after) {
      nodes {
        name
        ranges(first: 100) {
          id
          name
          startsAt
          endsAt
          raffle {
            status
            entriesCloseAt
            entryCount
          }
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;
const AWARDS = gql`
  query Awards($status: AwardStatus, $lotteryId: ID, $shopperId: ID, $after: String) {
    awards(status: $status, lotteryId: $lotteryId, shopperId: $shopperId, first: 50, after: $after) {
      nodes {
        id
        status
        reference
        prize {
          name
          kind
        }
        address {
          name
          phone
          lines
        }
        draw {
          shopperId
          createdAt
          lottery {
            name
          }
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;
const ACKNOWLEDGE = gql`
  mutation AwardAcknowledge($id: ID!, $reference: String) {
    awardAcknowledge(id: $id, reference: $reference) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @type {(currentTab: keyof typeof TABS, ...content: Children[]) => Children} */
const renderLayout = (currentTab, ...content) => [
  h(
    PageHeader,
    { title: "Lotteries and raffles" },
    h(Button, { label: "New lottery", icon: "plus", variant: "primary", href: "#/lotteries/new" }),
  ),
  h(Tabs, {
    label: "Lotteries and raffles",
    tabs: Object.entries(TABS).map(([label, path]) => ({
      label,
      href: formatHref(path),
      isCurrent: label === currentTab,
    })),
  }),
  h(Card, null, content),
];

export const LotteriesScreen = () =>
  renderLayout(
    "Lotteries",
    renderPagedTable(
      usePage(LOTTERIES, {}, (data) => data.lotteries),
      {
        label: "Lotteries",
        emptyTitle: "No lotteries yet",
        emptyText: "In a lottery, shoppers draw for prizes at published odds.",
        columns: [
          { title: "Name", kind: "wide", render: ({ id, name }) => h("a", { href: `#/lotteries/${id}` }, name) },
          { title: "Period", kind: "time", render: formatPeriod },
          {
            title: "Draws",
            kind: "number",
            render: ({ drawCount, totalDraws }) => `${formatNumber(drawCount)} of ${formatNumber(totalDraws)}`,
          },
          { title: "Status", render: ({ status }) => h(StatusBadge, { status }) },
        ],
      },
    ),
  );

export function RafflesScreen() {
  const loadRanges = createPageLoader(RAFFLES, {}, ({ activities: { nodes, pageInfo } }) => ({
    nodes: nodes.flatMap((activity) => activity.ranges.map((range) => ({ ...range, activity }))),
    pageInfo,
  }));
  return renderLayout(
    "Raffles",
    renderPagedTable(
      usePageLoader(
        "raffles",
        filterPages(loadRanges, ({ raffle }) => raffle !== null),
      ),
      {
        label: "Raffles",
        emptyTitle: "No raffles yet",
        emptyText: "A raffle is a range of an activity. Create one in the calendar.",
        columns: [
          {
            title: "Raffle",
            kind: "wide",
            render: (range) =>
              h(TwoLines, {
                primary: h("a", { href: `#/lotteries/raffles/${range.id}` }, formatRange(range)),
                secondary: range.activity.name,
              }),
          },
          {
            title: "Entries close",
            kind: "time",
            render: ({ raffle }) => raffle && formatDateTime(raffle.entriesCloseAt),
          },
          { title: "Entries", kind: "number", render: ({ raffle }) => raffle && formatNumber(raffle.entryCount) },
          { title: "Status", render: ({ raffle }) => raffle && h(StatusBadge, { status: raffle.status }) },
        ],
      },
    ),
  );
}

/** @param {Api.Award} award */
const openAcknowledgeDialog = ({ id, prize, draw }) =>
  openDialog({
    title: `Mark ${prize.name} as delivered?`,
    description: `This ends the delivery requests for shopper ${draw.shopperId}.`,
    fields: h(TextField, {
      label: "Reference",
      name: "reference",
      hint: "A tracking or coupon number, shown to the winner.",
    }),
    submitLabel: "Mark delivered",
    async onSubmit({ reference }) {
      await executeMutation(ACKNOWLEDGE, { id, reference });
      return "Marked the award as delivered.";
    },
  });

/** @param {Api.Award} award */
function renderDelivery({ prize, address, reference }) {
  if (address)
    return h(TwoLines, { primary: [address.name, address.phone].filter(Boolean).join(", "), secondary: address.lines });
  return reference ?? (prize.kind === "PHYSICAL" ? "No address yet" : NO_VALUE);
}

/** @param {ScreenProps} props */
export function AwardsScreen({ parameters: { status = "PENDING", lottery, shopper } }) {
  return renderLayout(
    "Awards",
    h(
      FilterBar,
      { label: "Awards" },
      h(SelectField, {
        label: "Status",
        name: "status",
        value: status,
        options: listEnumOptions(["PENDING", "HELD", "DELIVERED", "REVOKED"]),
      }),
      h(TextField, { label: "Lottery ID", name: "lottery", value: lottery }),
      h(TextField, { label: "Shopper ID", name: "shopper", value: shopper }),
    ),
    renderPagedTable(
      usePage(AWARDS, { status, lotteryId: lottery, shopperId: shopper }, (data) => data.awards),
      {
        label: "Awards",
        emptyTitle: `No ${status.toLowerCase()} awards`,
        columns: [
          {
            title: "Prize",
            render: ({ prize, draw }) =>
              h(TwoLines, { primary: prize.name, secondary: draw.lottery?.name ?? formatEnum(prize.kind) }),
          },
          { title: "Winner", render: ({ draw }) => draw.shopperId },
          { title: "Won", kind: "time", render: ({ draw }) => formatDateTime(draw.createdAt) },
          { title: "Delivery", kind: "wide", render: renderDelivery },
          { title: "Status", render: (award) => h(StatusBadge, { status: award.status }) },
          {
            title: "Actions",
            kind: "actions",
            render: (award) =>
              award.status === "PENDING" &&
              h(Button, { label: "Mark delivered", variant: "subtle", onClick: () => openAcknowledgeDialog(award) }),
          },
        ],
      },
    ),
  );
}
