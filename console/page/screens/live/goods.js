// One page of a range's goods. Only that page's stock is subscribed to, so the size of the range does not matter.

import { h } from "preact";
import { useState } from "preact/hooks";
import { formatMoney, formatNumber } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { usePage } from "../../lib/pagination.js";
import { updateParameters } from "../../lib/router.js";
import { useSubscription } from "../../lib/subscription.js";
import { Button, ButtonRow } from "../../ui/button.js";
import { Notice, renderGood, StatusBadge, TwoLines } from "../../ui/display.js";
import { SelectField, TextField } from "../../ui/fields.js";
import { FilterBar } from "../../ui/form.js";
import { renderPagedTable } from "../../ui/table.js";
import { openGoodPauseDialog, openPriceDialog, openRemoveDialog, openStockDialog } from "./controls.js";

const POLL_MS = 5000;

const LIVE_GOOD = gql`
  fragment LiveGood on PromotionGood {
    id
    name
    imageUrl
    specs {
      value
    }
    sku {
      id
    }
    price
    originalPrice
    limitPerShopper
    status
    remaining
    reserved
    sold
    paused
    waitlistLength
  }
`;
const GOODS = gql`
  query LiveGoods($rangeId: ID!, $search: String, $inStock: Boolean, $sort: PromotionGoodSort, $after: String) {
    range(id: $rangeId) {
      promotionGoods(search: $search, inStock: $inStock, sort: $sort, first: 25, after: $after) {
        nodes {
          ...LiveGood
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
  ${LIVE_GOOD}
`;
const ONE_GOOD = gql`
  query OneGood($id: ID!) {
    promotionGood(id: $id) {
      ...LiveGood
    }
  }
  ${LIVE_GOOD}
`;
const STOCK = gql`
  subscription Stock($rangeId: ID!, $ids: [ID!]) {
    slotStock(rangeId: $rangeId, promotionGoodIds: $ids) {
      goods {
        id
        remaining
        reserved
        sold
        paused
        waitlistLength
      }
    }
  }
`;

/** The polled `status` follows the schedule; within it, the live stock is more recent. */
function getStatus(/** @type {Api.PromotionGood} */ { status, paused, remaining, reserved }) {
  if (status === "UPCOMING" || status === "ENDED") return status;
  if (paused) return "PAUSED";
  return remaining > 0 ? "ON_SALE" : reserved > 0 ? "ALL_HELD" : "SOLD_OUT";
}

/** @param {Api.PromotionGood} good */
function renderStockBar({ sold, reserved, remaining }) {
  const parts = Object.entries({ sold, held: reserved, left: remaining });
  return h(
    "div",
    { class: "stock" },
    h(
      "div",
      { class: "stock-bar" },
      parts.map(([name, count]) => h("i", { class: name, style: { flexGrow: count } })),
    ),
    h(
      "div",
      { class: "stock-legend" },
      parts.map(([name, count]) => h("span", { class: name }, h("b", null, formatNumber(count)), ` ${name} `)),
    ),
  );
}

/** @type {(good: Api.PromotionGood, isRangePaused: boolean) => Children} */
function renderActions(good, isRangePaused) {
  /** @type {(label: string, onClick: () => void, options?: Partial<import("../../ui/button.js").ButtonProps>) => Children} */
  const renderButton = (label, onClick, options) =>
    h(Button, { label, accessibleName: `${label}: ${good.name}`, variant: "subtle", onClick, ...options });
  return (
    good.status !== "ENDED" &&
    h(
      ButtonRow,
      null,
      // `paused` includes the range's and the activity's pause, which resuming one good does not lift.
      renderButton(good.paused && !isRangePaused ? "Resume" : "Pause", () => openGoodPauseDialog(good), {
        isDisabled: isRangePaused,
      }),
      renderButton("Add stock", () => openStockDialog(good)),
      renderButton("Price", () => openPriceDialog(good)),
      renderButton("Remove", () => openRemoveDialog(good), { icon: "close", isIconOnly: true }),
    )
  );
}

/** @param {{parameters: Values}} props */
const GoodsFilter = ({ parameters }) =>
  h(
    FilterBar,
    { label: "Goods" },
    h(TextField, {
      label: "Search",
      name: "search",
      value: parameters.search,
      attributes: { type: "search", placeholder: "Product name" },
    }),
    h(SelectField, {
      label: "Stock",
      name: "stock",
      value: parameters.stock,
      options: [
        ["", "Any"],
        ["available", "Units left"],
        ["none", "No units left"],
      ],
    }),
    h(SelectField, {
      label: "Sort by",
      name: "sort",
      value: parameters.sort,
      options: [
        ["", "Date added"],
        ["SOLD_DESC", "Best selling"],
        ["DISCOUNT_DESC", "Largest discount"],
        ["PRICE_DESC", "Highest price"],
        ["POSITION", "Position"],
      ],
    }),
  );

/** @param {{activity: Api.Activity, range: Api.Range, parameters: Values}} props */
export function GoodsTable({ activity, range, parameters }) {
  const { good: goodId, search, stock, sort } = parameters;
  const page = usePage(
    goodId ? ONE_GOOD : GOODS,
    goodId ? { id: goodId } : { rangeId: range.id, search, sort, inStock: stock && stock === "available" },
    (data) => (data.promotionGood ? { nodes: [data.promotionGood] } : data.range?.promotionGoods),
    POLL_MS,
  );
  const goods = page.data?.nodes ?? [];
  const ids = goods.map(({ id }) => id).toSorted();
  const idsKey = ids.join();

  const [live, setLive] = useState({ idsKey, stockById: /** @type {Record<string, Api.GoodStock>} */ ({}) });
  const hasSubscription = ids.length > 0 && activity.status !== "EDITING";
  const isInterrupted = useSubscription(STOCK, hasSubscription ? { rangeId: range.id, ids } : null, ({ slotStock }) => {
    const changes = Object.fromEntries(slotStock.goods.map((good) => [good.id, good]));
    setLive((old) => ({ idsKey, stockById: { ...(old.idsKey === idsKey && old.stockById), ...changes } }));
  });
  const stockById = live.idsKey === idsKey && !isInterrupted ? live.stockById : {};
  const nodes = goods.map((good) => ({ ...good, ...stockById[good.id] }));

  return h(
    "div",
    { class: "goods" },
    goodId
      ? h(
          Notice,
          { tone: "info" },
          "One good is selected.",
          h(Button, { label: "Show all goods", onClick: () => updateParameters({ good: undefined }) }),
        )
      : h(GoodsFilter, { parameters }),
    isInterrupted &&
      !page.isStale &&
      h(Notice, { tone: "warning" }, `Live stock is disconnected, and up to ${POLL_MS / 1000} s old. Reconnecting.`),
    renderPagedTable(
      { ...page, data: page.data && { nodes } },
      {
        label: "Goods",
        emptyTitle: search || stock || goodId ? "No good matches" : "This range has no goods",
        emptyText: "Approved applications appear here.",
        columns: [
          { title: "Product", kind: "wide", render: (good) => renderGood(good) },
          {
            title: "Price",
            kind: "number",
            render: (good) =>
              h(TwoLines, {
                primary: formatMoney(good.price),
                secondary: h("s", null, formatMoney(good.originalPrice)),
              }),
          },
          { title: "Stock", render: renderStockBar },
          { title: "Waitlist", kind: "number", render: (good) => formatNumber(good.waitlistLength) },
          { title: "Status", render: (good) => h(StatusBadge, { status: getStatus(good) }) },
          { title: "Actions", kind: "actions", render: (good) => renderActions(good, activity.paused || range.paused) },
        ],
      },
    ),
  );
}
