// The review of an activity's applications.

import { h } from "preact";
import { useState } from "preact/hooks";
import { formatCount, formatEnum, formatNumber } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { createPageLoader, filterPages, iteratePages, usePageLoader } from "../../lib/pagination.js";
import { useQuery } from "../../lib/query.js";
import { formatHref, navigate, routeStore } from "../../lib/router.js";
import { Button, ButtonRow } from "../../ui/button.js";
import { Card, PageHeader, Tabs } from "../../ui/display.js";
import { IntegerField, SelectField, TextField } from "../../ui/fields.js";
import { FilterBar } from "../../ui/form.js";
import { EmptyState, renderNotFound, renderQuery } from "../../ui/states.js";
import { renderPagedTable } from "../../ui/table.js";
import { ActivityField, findNextActivity, listRangeOptions, useSelectedActivity } from "../shared/activities.js";
import {
  ACTIVITY_WITH_RANGES,
  APPLICATION_COLUMNS,
  APPLICATION_STATUSES,
  APPLICATIONS,
  exportApplications,
  isAboveLowestPrice,
  openApplicationDialog,
} from "../shared/applications.js";
import { DECISIONS, openDecisionDialog, toItem } from "./decisions.js";

const COUNTS = gql`
  query ApplicationCounts($id: ID!) {
    activity(id: $id) {
      applicationCounts {
        pending
        approved
        rejected
        withdrawn
      }
    }
  }
`;

/** @param {ScreenProps} props */
export function ReviewScreen({ parameters }) {
  const { choices, activityId } = useSelectedActivity(parameters, findNextActivity);
  if (activityId) return h(ActivityReview, { activityId, activities: choices.data, parameters });
  return [
    h(PageHeader, { title: "Review" }),
    renderQuery(choices, () =>
      h(
        Card,
        null,
        h(EmptyState, { title: "Nothing to review", text: "Sellers apply to activities. Create one in the calendar." }),
      ),
    ),
  ];
}

/** @param {{activityId: string, activities?: Api.Activity[], parameters: Values}} props */
function ActivityReview({ activityId, activities, parameters }) {
  const status = parameters.status ?? "PENDING";
  const counts = useQuery(COUNTS, { id: activityId }).data?.activity?.applicationCounts;
  const tabs = APPLICATION_STATUSES.map((each) => {
    const count = counts?.[/** @type {keyof Api.ApplicationCounts} */ (each.toLowerCase())];
    const label = formatEnum(each) + (count === undefined ? "" : ` (${formatNumber(count)})`);
    return { label, href: formatHref("/review", { ...parameters, status: each }), isCurrent: each === status };
  });
  return renderQuery(useQuery(ACTIVITY_WITH_RANGES, { id: activityId }), ({ activity }) => {
    if (!activity) return renderNotFound("activity", activityId);
    return [
      h(
        PageHeader,
        { title: "Review", subtitle: "An approved application becomes a good on sale." },
        h(
          "div",
          { class: "inline-fields" },
          h(ActivityField, { activities, value: activityId, onChange: (id) => navigate("/review", { activity: id }) }),
        ),
        h(Button, { label: "Export", icon: "download", onClick: () => exportApplications(activityId, "XLSX") }),
        h(Button, { label: "Add application", icon: "plus", onClick: () => openApplicationDialog(activity) }),
      ),
      h(Tabs, { label: "Application status", tabs }),
      h(
        Card,
        null,
        h(ReviewFilter, { activity, parameters }),
        h(ReviewTable, { activity, parameters: { ...parameters, status } }),
      ),
    ];
  });
}

/** @param {{activity: Api.Activity, parameters: Values}} props */
const ReviewFilter = ({ activity, parameters }) =>
  h(
    FilterBar,
    { label: "Applications" },
    h(TextField, { label: "Product name", name: "search", value: parameters.search }),
    h(TextField, { label: "SKU", name: "sku", value: parameters.sku }),
    h(TextField, { label: "Seller ID", name: "seller", value: parameters.seller }),
    h(SelectField, {
      label: "Range",
      name: "range",
      value: parameters.range,
      options: [["", "Any"], ...listRangeOptions(activity.ranges)],
    }),
    h(IntegerField, {
      label: "Discount from (%)",
      name: "minDiscount",
      value: parameters.minDiscount,
      min: 0,
      max: 100,
    }),
    h(SelectField, {
      label: "30-day low",
      name: "low",
      value: parameters.low,
      options: [
        ["", "Any"],
        ["met", "Offer is at or below it"],
        ["missed", "Offer is above it"],
      ],
    }),
  );

/** @param {{activity: Api.Activity, parameters: Values}} props */
function ReviewTable({ activity, parameters }) {
  const { status, seller: sellerId, range: rangeId, sku: skuId, search, minDiscount, low } = parameters;
  const minDiscountPercent = minDiscount && Number(minDiscount);
  /** @param {number} first */
  const createLoader = (first) =>
    createPageLoader(
      APPLICATIONS,
      { activityId: activity.id, status, sellerId, rangeId, skuId, search, minDiscountPercent, first },
      (data) => data.applications,
    );
  /** @param {Api.Application} application */
  const isMatch = (application) => !low || isAboveLowestPrice(application) === (low === "missed");
  const page = usePageLoader(JSON.stringify(parameters), filterPages(createLoader(50), isMatch));
  const rows = page.data?.nodes ?? [];
  // A decision on all matches uses the revisions that were displayed, so that it approves no edit made since then.
  const [displayedItems] = useState(() => /** @type {Map<string, import("./decisions.js").Item>} */ (new Map()));
  for (const row of rows) displayedItems.set(row.id, toItem(row));

  const [checkedIds, setCheckedIds] = useState(/** @type {string[]} */ ([]));
  const [matchCount, setMatchCount] = useState(/** @type {number | null} */ (null));
  // Only rows that are on screen can be selected.
  const selected = rows.filter(({ id }) => checkedIds.includes(id));
  const decisions = DECISIONS.filter((decision) => decision.status === status);

  /**
   * Lists every match first, so that the confirmation states the exact set, and later applications are not in it.
   * @param {import("./decisions.js").Decision} decision
   */
  async function decideAll(decision) {
    const route = routeStore.get();
    const matches = [];
    setMatchCount(0);
    try {
      for await (const { nodes } of iteratePages(createLoader(100))) {
        if (routeStore.get() !== route) return;
        matches.push(...nodes.filter(isMatch).map((node) => displayedItems.get(node.id) ?? toItem(node)));
        setMatchCount(matches.length);
      }
    } finally {
      setMatchCount(null);
    }
    openDecisionDialog(decision, matches);
  }

  /** @type {(label: string, checked: boolean, idsAfterChange: string[]) => Children} */
  const renderCheckbox = (label, checked, idsAfterChange) =>
    h("input", { type: "checkbox", "aria-label": label, checked, onChange: () => setCheckedIds(idsAfterChange) });
  const isPageSelected = selected.length === rows.length;

  const actions = decisions.map((decision) =>
    h(Button, {
      label: `${decision.verb} ${selected.length > 0 ? "selected" : "all matching"}`,
      variant: decision.verb === "Approve" ? "primary" : undefined,
      isDisabled: matchCount !== null,
      onClick: () => (selected.length > 0 ? openDecisionDialog(decision, selected.map(toItem)) : decideAll(decision)),
    }),
  );
  const summary =
    matchCount !== null
      ? `Listing the matches: ${formatNumber(matchCount)} so far`
      : selected.length > 0
        ? `${formatCount(selected.length, "application")} selected`
        : "Select rows, or decide on every match of the filter.";

  return [
    rows.length > 0 &&
      decisions.length > 0 &&
      h("div", { class: "bulk-bar" }, h("span", { class: "muted" }, summary), h(ButtonRow, null, actions)),
    renderPagedTable(page, {
      label: "Applications",
      emptyTitle: page.openNext ? "No match so far" : `No ${status?.toLowerCase()} applications`,
      emptyText: page.openNext && "Choose Next to search the following applications.",
      columns: [
        decisions.length > 0 && {
          title: "Select",
          kind: "select",
          header: renderCheckbox("Select this page", isPageSelected, isPageSelected ? [] : rows.map(({ id }) => id)),
          render: ({ id, sku }) => {
            const isChecked = checkedIds.includes(id);
            return renderCheckbox(
              `Select ${sku.id}`,
              isChecked,
              isChecked ? checkedIds.filter((each) => each !== id) : [...checkedIds, id],
            );
          },
        },
        ...APPLICATION_COLUMNS.toSpliced(1, 0, {
          title: "Seller",
          render: ({ seller }) => seller?.name ?? "Own product",
        }),
        status === "PENDING" && {
          title: "Actions",
          kind: "actions",
          render: (application) =>
            h(Button, {
              label: "Edit",
              accessibleName: `Edit: ${application.name}`,
              variant: "subtle",
              onClick: () => openApplicationDialog(activity, application),
            }),
        },
      ],
    }),
  ];
}
