// A seller's three availability lists, and the reasons why a SKU is missing from them.

import { h } from "preact";
import { formatEnum, formatMoney } from "../lib/format.js";
import { gql } from "../lib/http.js";
import { usePage } from "../lib/pagination.js";
import { useQuery } from "../lib/query.js";
import { formatHref } from "../lib/router.js";
import { isOperator, sessionStore } from "../lib/session.js";
import { Badge, Card, PageHeader, Product, Tabs } from "../ui/display.js";
import { ComboField, splitList, TextField } from "../ui/fields.js";
import { FilterBar } from "../ui/form.js";
import { EmptyState, renderQuery } from "../ui/states.js";
import { renderPagedTable, renderTable } from "../ui/table.js";

const POLL_MS = 5000;
const LISTS = /** @type {const} */ (["sellable", "replenishable", "procurable"]);

const SELLERS = gql`
  query SellerSuggestions {
    sellers(first: 100) {
      nodes {
        id
        name
      }
    }
  }
`;
const SKUS = gql`
  query AvailableSkus($kind: AvailabilityKind!, $sellerId: ID!, $after: String) {
    availableSkus(kind: $kind, sellerId: $sellerId, first: 50, after: $after) {
      nodes {
        id
        price
        specs {
          value
        }
        product {
          name
          imageUrl
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;
const AVAILABILITY = gql`
  query Availability($sellerId: ID!, $skuIds: [ID!]!) {
    availability(sellerId: $sellerId, skuIds: $skuIds) {
      skuId
      sellable
      replenishable
      procurable
      reasons
    }
  }
`;

/** @param {{value?: string}} props */
function SellerField({ value }) {
  const sellers = useQuery(SELLERS).data?.sellers.nodes ?? [];
  return h(ComboField, {
    label: "Seller ID",
    name: "seller",
    value,
    options: sellers.map(({ id, name }) => [id, name]),
  });
}

/** @param {ScreenProps} props */
export function AvailabilityScreen({ parameters }) {
  const sellerId = isOperator() ? parameters.seller : sessionStore.get().user?.sellerId;
  const skuIds = splitList(parameters.skus);
  const kind = (LISTS.find((list) => list === parameters.list) ?? LISTS[0]).toUpperCase();
  const tabs = LISTS.map((list) => ({
    label: formatEnum(list.toUpperCase()),
    href: formatHref("/availability", { ...parameters, list }),
    isCurrent: list.toUpperCase() === kind,
  }));
  return [
    h(PageHeader, { title: "Availability", subtitle: "What a seller can sell, be sent, and buy from a supplier." }),
    h(
      Card,
      null,
      h(
        FilterBar,
        { label: "Availability" },
        isOperator() && h(SellerField, { value: parameters.seller }),
        h(TextField, {
          label: "Why is a SKU missing?",
          name: "skus",
          value: parameters.skus,
          attributes: { placeholder: "SKU IDs, separated by commas" },
        }),
      ),
      !sellerId && h(EmptyState, { title: "Choose a seller", text: "Its three lists appear here." }),
      sellerId && skuIds.length > 0 && h(ReasonsTable, { sellerId, skuIds }),
    ),
    sellerId && [h(Tabs, { label: "Availability lists", tabs }), h(Card, null, h(SkuTable, { sellerId, kind }))],
  ];
}

/** @param {{sellerId: string, skuIds: string[]}} variables */
const ReasonsTable = ({ sellerId, skuIds }) =>
  renderQuery(useQuery(AVAILABILITY, { sellerId, skuIds }), ({ availability }) =>
    renderTable(availability, {
      label: "Reasons",
      emptyTitle: "No SKUs",
      columns: [
        { title: "SKU", render: ({ skuId }) => skuId },
        ...LISTS.map((list) => ({
          title: formatEnum(list.toUpperCase()),
          render: (/** @type {Api.Availability} */ row) =>
            h(Badge, { tone: row[list] ? "success" : "danger" }, row[list] ? "Yes" : "No"),
        })),
        { title: "Reasons", kind: "wide", render: ({ reasons }) => reasons.map((reason) => h("p", null, reason)) },
      ],
    }),
  );

/** @param {{sellerId: string, kind: string}} props */
const SkuTable = ({ sellerId, kind }) =>
  renderPagedTable(
    usePage(SKUS, { sellerId, kind }, (data) => data.availableSkus, POLL_MS),
    {
      label: "SKUs",
      emptyTitle: "This list is empty",
      emptyText: "Enter a SKU above to see why it is missing.",
      columns: [
        {
          title: "Product",
          kind: "wide",
          render: ({ id, specs, product }) => h(Product, { ...product, specs, skuId: id }),
        },
        { title: "Catalog price", kind: "number", render: ({ price }) => formatMoney(price) },
      ],
    },
  );
