// The table columns and the form of applications, for the operator's review and for sellers.

import { h } from "preact";
import { downloadFile, executeMutation } from "../../lib/api.js";
import {
  formatMoney,
  formatNumber,
  formatPercent,
  formatPeriod,
  formatSpecs,
  getDiscount,
  NO_VALUE,
} from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { useQuery } from "../../lib/query.js";
import { getPhase } from "../../lib/shop.js";
import { openDialog } from "../../ui/dialog.js";
import { Product, StatusBadge, TwoLines } from "../../ui/display.js";
import { ComboField, FieldGrid, IntegerField, MoneyField, SelectField, splitList, TextField } from "../../ui/fields.js";
import { ACTIVITY_SUMMARY, listRangeOptions } from "./activities.js";

export const APPLICATION_STATUSES = ["PENDING", "APPROVED", "REJECTED", "WITHDRAWN"];

export const ACTIVITY_WITH_RANGES = gql`
  query ActivityWithRanges($id: ID!) {
    activity(id: $id) {
      ...ActivitySummary
      rules
      ranges(first: 1000) {
        id
        name
        startsAt
        endsAt
      }
    }
  }
  ${ACTIVITY_SUMMARY}
`;
export const APPLICATIONS = gql`
  query Applications(
    $activityId: ID!
    $status: ApplicationStatus
    $sellerId: ID
    $rangeId: ID
    $skuId: ID
    $search: String
    $minDiscountPercent: Int
    $first: Int = 50
    $after: String
  ) {
    applications(
      activityId: $activityId
      status: $status
      sellerId: $sellerId
      rangeId: $rangeId
      skuId: $skuId
      search: $search
      minDiscountPercent: $minDiscountPercent
      first: $first
      after: $after
    ) {
      nodes {
        id
        revision
        status
        rejectReason
        name
        specs {
          value
        }
        price
        originalPrice
        lowestPrice30Days
        quantity
        limitPerShopper
        tags
        range {
          id
          name
          startsAt
          endsAt
        }
        seller {
          name
        }
        sku {
          id
          product {
            imageUrl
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
const SKUS = gql`
  query SkuSuggestions {
    skus(first: 100) {
      nodes {
        id
        price
        stock
        specs {
          value
        }
        product {
          name
        }
      }
    }
  }
`;
const SUBMIT = gql`
  mutation ApplicationsSubmit($activityId: ID!, $input: [ApplicationInput!]!) {
    applicationsSubmit(activityId: $activityId, input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const UPDATE = gql`
  mutation ApplicationsUpdate($input: [ApplicationUpdateInput!]!) {
    applicationsUpdate(input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const EXPORT = gql`
  mutation ActivityExport($id: ID!, $format: ExportFormat!) {
    activityExport(id: $id, format: $format) {
      url
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @param {Api.Application} application */
export const isAboveLowestPrice = ({ price, lowestPrice30Days }) => Number(price) > Number(lowestPrice30Days);

/** @type {import("../../ui/table.js").Column<Api.Application>[]} */
export const APPLICATION_COLUMNS = [
  {
    title: "Product",
    kind: "wide",
    render: ({ name, specs, sku }) => h(Product, { name, specs, imageUrl: sku.product.imageUrl, skuId: sku.id }),
  },
  { title: "Range", kind: "time", render: ({ range }) => (range ? (range.name ?? formatPeriod(range)) : NO_VALUE) },
  {
    title: "Price",
    kind: "number",
    render: ({ price, originalPrice }) =>
      h(TwoLines, { primary: formatMoney(price), secondary: h("s", null, formatMoney(originalPrice)) }),
  },
  { title: "Discount", kind: "number", render: (application) => formatPercent(getDiscount(application)) },
  {
    title: "30-day low",
    kind: "number",
    render: (application) =>
      h(TwoLines, {
        primary: formatMoney(application.lowestPrice30Days),
        secondary: isAboveLowestPrice(application) && h("span", { class: "danger-text" }, "below this offer"),
      }),
  },
  {
    title: "Quantity",
    kind: "number",
    render: ({ quantity, limitPerShopper }) =>
      h(TwoLines, { primary: formatNumber(quantity), secondary: `limit ${limitPerShopper}` }),
  },
  {
    title: "Status",
    render: ({ status, rejectReason }) => h(TwoLines, { primary: h(StatusBadge, { status }), secondary: rejectReason }),
  },
];

function SkuField() {
  const skus = useQuery(SKUS).data?.skus.nodes ?? [];
  return h(ComboField, {
    label: "SKU",
    name: "skuId",
    isRequired: true,
    options: skus.map(({ id, price, stock, specs, product }) => [
      id,
      `${product.name} ${formatSpecs(specs)} · ${formatMoney(price)} · ${stock} in stock`,
    ]),
  });
}

/**
 * Edits `application`, or submits a new one.
 * @type {(activity: Api.Activity, application?: Api.Application) => void}
 */
export const openApplicationDialog = (activity, application) =>
  openDialog({
    title: application ? `Edit the application for ${application.name}` : `Apply to ${activity.name}`,
    fields: h(
      FieldGrid,
      null,
      !application && h(SkuField, null),
      h(SelectField, {
        label: "Range",
        name: "rangeId",
        value: application?.range?.id,
        isRequired: true,
        options: listRangeOptions(activity.ranges.filter((range) => getPhase(range) !== "ENDED")),
      }),
      h(MoneyField, { label: "Flash price", name: "price", value: application?.price, isRequired: true }),
      h(IntegerField, { label: "Quantity", name: "quantity", value: application?.quantity, min: 1, isRequired: true }),
      h(IntegerField, {
        label: "Limit per shopper",
        name: "limitPerShopper",
        value: application?.limitPerShopper ?? 1,
        min: 1,
        isRequired: true,
      }),
      h(TextField, {
        label: "Tags",
        name: "tags",
        value: application?.tags.join(", "),
        attributes: { placeholder: "kitchen, gifts" },
      }),
    ),
    submitLabel: application ? "Save" : "Submit application",
    async onSubmit({ skuId, rangeId, price, quantity, limitPerShopper, tags }) {
      const input = {
        rangeId,
        price,
        quantity: Number(quantity),
        limitPerShopper: Number(limitPerShopper),
        tags: splitList(tags),
      };
      if (application) await executeMutation(UPDATE, { input: [{ id: application.id, ...input }] });
      else await executeMutation(SUBMIT, { activityId: activity.id, input: [{ skuId, ...input }] });
      return application ? "Saved the application." : "Submitted the application.";
    },
  });

/** @type {(activityId: string, format: Api.ExportFormat) => Promise<void>} */
export async function exportApplications(activityId, format) {
  downloadFile((await executeMutation(EXPORT, { id: activityId, format })).activityExport.url);
}
