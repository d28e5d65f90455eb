// The order search, and one order with its history. The API limits a seller to the orders of its own goods.

import { h } from "preact";
import { downloadFile, executeMutation } from "../lib/api.js";
import { formatCount, formatDateTime, formatEnum, formatMoney, formatNumber, NO_VALUE } from "../lib/format.js";
import { gql } from "../lib/http.js";
import { createPageLoader, usePageLoader } from "../lib/pagination.js";
import { useQuery } from "../lib/query.js";
import { formatHref } from "../lib/router.js";
import { isOperator, sessionStore } from "../lib/session.js";
import { parseTimeField } from "../lib/time.js";
import { Button } from "../ui/button.js";
import { openDialog } from "../ui/dialog.js";
import { Card, getTone, PageHeader, renderGood, StatusBadge, TwoLines, ValueList } from "../ui/display.js";
import { listEnumOptions, SelectField, TextField, TimeField } from "../ui/fields.js";
import { FilterBar } from "../ui/form.js";
import { renderNotFound, renderQuery } from "../ui/states.js";
import { renderPagedTable } from "../ui/table.js";
import { ActivityField, useActivityChoices } from "./shared/activities.js";

const POLL_MS = 5000;
const STATUSES = ["RESERVED", "CONFIRMED", "CANCELLED", "EXPIRED", "REFUNDED"];

const ORDER_SUMMARY = gql`
  fragment OrderSummary on Order {
    id
    status
    shopperId
    quantity
    total
    createdAt
    promotionGood {
      name
      imageUrl
      specs {
        value
      }
      sku {
        id
      }
      seller {
        name
      }
    }
  }
`;
const ORDERS = gql`
  query Orders(
    $status: OrderStatus
    $shopperId: ID
    $sellerId: ID
    $activityId: ID
    $createdFrom: DateTime
    $createdBefore: DateTime
    $after: String
  ) {
    orders(
      status: $status
      shopperId: $shopperId
      sellerId: $sellerId
      activityId: $activityId
      createdFrom: $createdFrom
      createdBefore: $createdBefore
      first: 50
      after: $after
    ) {
      nodes {
        ...OrderSummary
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
  ${ORDER_SUMMARY}
`;
const ORDER = gql`
  query Order($id: ID!) {
    order(id: $id) {
      ...OrderSummary
      unitPrice
      refundedQuantity
      paymentReference
      expiresAt
      history {
        type
        at
        quantity
      }
    }
  }
  ${ORDER_SUMMARY}
`;
const CANCEL = gql`
  mutation OrderCancel($id: ID!) {
    orderCancel(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const EXPORT = gql`
  mutation OrdersExport($filter: OrderFilter!) {
    ordersExport(filter: $filter) {
      url
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @param {Values} parameters */
const readFilter = ({ status, shopper, seller, activity, from, before }) => ({
  status,
  shopperId: shopper,
  sellerId: sessionStore.get().user?.sellerId ?? seller,
  activityId: activity,
  createdFrom: parseTimeField(from),
  createdBefore: parseTimeField(before),
});

/** @param {ScreenProps} props */
export function OrdersScreen({ parameters }) {
  const { id } = parameters;
  const page = usePageLoader(JSON.stringify(parameters), async (after) =>
    createPageLoader(id ? ORDER : ORDERS, id ? { id } : readFilter(parameters), (data) =>
      data.order ? { nodes: [data.order] } : data.orders,
    )(after),
  );
  const activities = useActivityChoices().data;
  const exportOrders = async () =>
    downloadFile((await executeMutation(EXPORT, { filter: readFilter(parameters) })).ordersExport.url);
  return [
    h(
      PageHeader,
      { title: "Orders", subtitle: "The export has every order that matches the filter." },
      h(Button, { label: "Export CSV", icon: "download", onClick: exportOrders, isDisabled: Boolean(id) }),
    ),
    h(
      Card,
      null,
      h(
        FilterBar,
        { label: "Orders" },
        h(TextField, { label: "Order ID", name: "id", value: id }),
        h(TextField, { label: "Shopper ID", name: "shopper", value: parameters.shopper }),
        isOperator() && h(TextField, { label: "Seller ID", name: "seller", value: parameters.seller }),
        h(ActivityField, { activities, value: parameters.activity, labelOfAll: "Any" }),
        h(SelectField, {
          label: "Status",
          name: "status",
          value: parameters.status,
          options: listEnumOptions(STATUSES, "Any"),
        }),
        h(TimeField, { label: "Placed from", name: "from", value: parameters.from }),
        h(TimeField, { label: "Placed before", name: "before", value: parameters.before }),
      ),
      renderPagedTable(page, {
        label: "Orders",
        emptyTitle: "No orders match",
        columns: [
          {
            title: "Order",
            kind: "time",
            render: (order) =>
              h(TwoLines, {
                primary: h("a", { href: `#/orders/${order.id}` }, order.id),
                secondary: formatDateTime(order.createdAt, true),
              }),
          },
          { title: "Product", kind: "wide", render: ({ promotionGood }) => renderGood(promotionGood) },
          { title: "Shopper", render: ({ shopperId }) => shopperId },
          { title: "Units", kind: "number", render: ({ quantity }) => formatNumber(quantity) },
          { title: "Total", kind: "number", render: ({ total }) => formatMoney(total) },
          { title: "Status", render: ({ status }) => h(StatusBadge, { status }) },
        ],
      }),
    ),
  ];
}

/** @param {Api.Order} order */
const openCancelDialog = ({ id, quantity }) =>
  openDialog({
    title: "Cancel this order?",
    description: `The shopper loses the hold on ${formatCount(quantity, "unit")}. The waitlist is served first.`,
    submitLabel: "Cancel order",
    cancelLabel: "Keep order",
    isDestructive: true,
    async onSubmit() {
      await executeMutation(CANCEL, { id });
      return "Cancelled the order.";
    },
  });

/** @param {ScreenProps} props */
export function OrderScreen({ id }) {
  return renderQuery(useQuery(ORDER, { id }, POLL_MS), ({ order }) => {
    if (!order) return renderNotFound("order", id);
    const history = order.history.map(({ type, at, quantity }) =>
      h(
        "li",
        { class: getTone(type) },
        h(TwoLines, {
          primary: `${formatEnum(type)}: ${formatCount(quantity, "unit")}`,
          secondary: formatDateTime(at, true),
        }),
      ),
    );
    return [
      h(
        PageHeader,
        { title: `Order ${id}`, status: order.status, back: { href: "#/orders", label: "Orders" } },
        isOperator() &&
          order.status === "RESERVED" &&
          h(Button, { label: "Cancel order", variant: "danger", onClick: () => openCancelDialog(order) }),
      ),
      h(
        Card,
        { title: "Details" },
        h(ValueList, {
          variant: "details",
          entries: [
            ["Product", renderGood(order.promotionGood)],
            ["Shopper", h("a", { href: formatHref("/orders", { shopper: order.shopperId }) }, order.shopperId)],
            ["Seller", order.promotionGood.seller?.name ?? "Own product"],
            ["Total", formatMoney(order.total), `${formatNumber(order.quantity)} × ${formatMoney(order.unitPrice)}`],
            order.status === "RESERVED" && ["Held until", formatDateTime(order.expiresAt, true)],
            order.refundedQuantity > 0 && ["Refunded", formatCount(order.refundedQuantity, "unit")],
            isOperator() && ["Payment reference", order.paymentReference ?? NO_VALUE],
          ],
        }),
      ),
      h(Card, { title: "History" }, h("ol", { class: "timeline" }, history)),
    ];
  });
}
