// A seller's screens: the activities that it can apply to, its applications, and its sales.

import { h } from "preact";
import { executeMutation } from "../lib/api.js";
import { formatDateTime, formatDuration, formatMoney, formatNumber, formatPeriod, NO_VALUE } from "../lib/format.js";
import { gql } from "../lib/http.js";
import { usePage } from "../lib/pagination.js";
import { useQuery } from "../lib/query.js";
import { formatHref, navigate } from "../lib/router.js";
import { findCurrent, getNow } from "../lib/shop.js";
import { Button, ButtonRow } from "../ui/button.js";
import { openDialog } from "../ui/dialog.js";
import { Badge, Card, PageHeader, renderGood, StatusBadge, TwoLines, ValueList } from "../ui/display.js";
import { listEnumOptions, SelectField, TextField } from "../ui/fields.js";
import { FilterBar } from "../ui/form.js";
import { EmptyState, renderNotFound, renderQuery } from "../ui/states.js";
import { renderPagedTable } from "../ui/table.js";
import { ActivityField, ACTIVITY_SUMMARY, getActivityStatus, useSelectedActivity } from "./shared/activities.js";
import {
  ACTIVITY_WITH_RANGES,
  APPLICATION_COLUMNS,
  APPLICATION_STATUSES,
  APPLICATIONS,
  openApplicationDialog,
} from "./shared/applications.js";
import { SalesCharts, SalesFigures, WindowField } from "./shared/sales.js";

const POLL_MS = 10_000;

const ACTIVITIES = gql`
  query SellerActivities($after: String) {
    activities(first: 50, after: $after) {
      nodes {
        ...ActivitySummary
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
  ${ACTIVITY_SUMMARY}
`;
const WITHDRAW = gql`
  mutation ApplicationsWithdraw($ids: [ID!]!) {
    applicationsWithdraw(ids: $ids) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const SALES_BY_GOOD = gql`
  query SalesByGood($activityId: ID!, $after: String) {
    reports(activityId: $activityId, by: GOOD, first: 25, after: $after) {
      nodes {
        quantity
        unitsSold
        unitsReserved
        revenue
        secondsToSellOut
        promotionGood {
          name
          imageUrl
          specs {
            value
          }
          sku {
            id
          }
          price
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;

/** @param {Api.Activity} activity */
const isOpen = ({ applyDeadline }) => applyDeadline !== null && getNow() < Date.parse(applyDeadline);

/** @param {Api.Activity} activity */
const renderDeadline = (activity) =>
  isOpen(activity)
    ? h(Badge, { tone: "success" }, `Open until ${formatDateTime(activity.applyDeadline)}`)
    : h(Badge, null, "Closed");

export const SellerActivitiesScreen = () => [
  h(PageHeader, { title: "Activities", subtitle: "Offer your products in an activity until its deadline." }),
  h(
    Card,
    null,
    renderPagedTable(
      usePage(ACTIVITIES, {}, (data) => data.activities, POLL_MS),
      {
        label: "Activities",
        emptyTitle: "No activities yet",
        emptyText: "They appear here when the shop releases them.",
        columns: [
          {
            title: "Activity",
            kind: "wide",
            render: ({ id, name, channel }) =>
              h(TwoLines, { primary: h("a", { href: `#/activities/${id}` }, name), secondary: `${channel} channel` }),
          },
          { title: "Period", kind: "time", render: formatPeriod },
          { title: "Applications", render: renderDeadline },
          { title: "Status", render: (activity) => h(StatusBadge, { status: getActivityStatus(activity) }) },
        ],
      },
    ),
  ),
];

/** @param {Api.Application} application */
const openWithdrawDialog = ({ id, name }) =>
  openDialog({
    title: `Withdraw ${name}?`,
    description: "You can apply with this SKU again until the deadline.",
    submitLabel: "Withdraw",
    isDestructive: true,
    async onSubmit() {
      await executeMutation(WITHDRAW, { ids: [id] });
      return "Withdrew the application.";
    },
  });

/** @param {ScreenProps} props */
export function SellerActivityScreen({ id, parameters }) {
  return renderQuery(useQuery(ACTIVITY_WITH_RANGES, { id }), ({ activity }) => {
    if (!activity) return renderNotFound("activity", id);
    return [
      h(
        PageHeader,
        {
          title: activity.name,
          status: getActivityStatus(activity),
          subtitle: formatPeriod(activity),
          back: { href: "#/activities", label: "Activities" },
        },
        isOpen(activity)
          ? [
              h(Button, {
                label: "Upload a spreadsheet",
                icon: "upload",
                href: formatHref("/imports", { activity: id }),
              }),
              h(Button, {
                label: "Apply",
                icon: "plus",
                variant: "primary",
                onClick: () => openApplicationDialog(activity),
              }),
            ]
          : h(Button, { label: "View sales", icon: "pulse", href: formatHref("/sales", { activity: id }) }),
      ),
      h(
        Card,
        null,
        h(ValueList, {
          variant: "details",
          entries: [
            ["Applications", renderDeadline(activity)],
            ["Terms", activity.rules ?? NO_VALUE],
          ],
        }),
      ),
      h(ApplicationsCard, { activity, parameters }),
    ];
  });
}

/** @param {{activity: Api.Activity, parameters: Values}} props */
function ApplicationsCard({ activity, parameters: { status, sku } }) {
  const page = usePage(
    APPLICATIONS,
    { activityId: activity.id, status, skuId: sku },
    (data) => data.applications,
    POLL_MS,
  );
  /** @param {Api.Application} application */
  const renderActions = (application) =>
    application.status === "PENDING" &&
    h(
      ButtonRow,
      null,
      isOpen(activity) &&
        h(Button, {
          label: "Edit",
          accessibleName: `Edit: ${application.name}`,
          variant: "subtle",
          onClick: () => openApplicationDialog(activity, application),
        }),
      h(Button, {
        label: "Withdraw",
        accessibleName: `Withdraw: ${application.name}`,
        variant: "subtle",
        onClick: () => openWithdrawDialog(application),
      }),
    );
  return h(
    Card,
    { title: "Your applications" },
    h(
      FilterBar,
      { label: "Applications" },
      h(TextField, { label: "SKU", name: "sku", value: sku }),
      h(SelectField, {
        label: "Status",
        name: "status",
        value: status,
        options: listEnumOptions(APPLICATION_STATUSES, "Any"),
      }),
    ),
    renderPagedTable(page, {
      label: "Applications",
      emptyTitle: "No applications",
      columns: [...APPLICATION_COLUMNS, { title: "Actions", kind: "actions", render: renderActions }],
    }),
  );
}

/** @param {ScreenProps} props */
export function SellerSalesScreen({ parameters }) {
  const { choices, activityId } = useSelectedActivity(parameters, findCurrent);
  if (activityId) return h(ActivitySales, { activityId, activities: choices.data, parameters });
  return [
    h(PageHeader, { title: "Sales" }),
    renderQuery(choices, () => h(Card, null, h(EmptyState, { title: "No sales yet" }))),
  ];
}

/** @param {{activityId: string, activities?: Api.Activity[], parameters: Values}} props */
function ActivitySales({ activityId, activities, parameters }) {
  const page = usePage(SALES_BY_GOOD, { activityId }, (data) => data.reports, POLL_MS);
  return renderQuery(useQuery(ACTIVITY_WITH_RANGES, { id: activityId }, POLL_MS), ({ activity }) => {
    if (!activity) return renderNotFound("activity", activityId);
    return [
      h(
        PageHeader,
        { title: "Sales", status: getActivityStatus(activity), subtitle: `Your goods · ${formatPeriod(activity)}` },
        h(
          "div",
          { class: "inline-fields" },
          h(ActivityField, { activities, value: activityId, onChange: (id) => navigate("/sales", { activity: id }) }),
          h(WindowField, { activity, parameters }),
        ),
      ),
      h(SalesFigures, { activityId }),
      h(SalesCharts, { activity, parameters }),
      h(
        Card,
        { title: "Sales by good" },
        renderPagedTable(page, {
          label: "Sales by good",
          emptyTitle: "You have no goods in this activity",
          columns: [
            {
              title: "Product",
              kind: "wide",
              render: ({ promotionGood }) => promotionGood && renderGood(promotionGood),
            },
            {
              title: "Sold",
              kind: "number",
              render: ({ unitsSold, quantity }) => `${formatNumber(unitsSold)} of ${formatNumber(quantity)}`,
            },
            { title: "Held", kind: "number", render: ({ unitsReserved }) => formatNumber(unitsReserved) },
            {
              title: "Sold out after",
              kind: "number",
              render: ({ secondsToSellOut }) =>
                secondsToSellOut === null ? NO_VALUE : formatDuration(secondsToSellOut * 1000),
            },
            { title: "Revenue", kind: "number", render: ({ revenue }) => formatMoney(revenue) },
          ],
        }),
      ),
    ];
  });
}
