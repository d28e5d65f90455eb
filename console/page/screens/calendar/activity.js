// One activity: its settings, its ranges and its preflight findings.

import { h } from "preact";
import {
  formatCount,
  formatDateTime,
  formatDuration,
  formatEnum,
  formatNumber,
  formatPeriod,
  NO_VALUE,
} from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { useQuery } from "../../lib/query.js";
import { formatHref } from "../../lib/router.js";
import { getPhase } from "../../lib/shop.js";
import { Button, ButtonRow } from "../../ui/button.js";
import { Badge, Card, PageHeader, renderGood, StatusBadge, ValueList } from "../../ui/display.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { renderTable } from "../../ui/table.js";
import { ACTIVITY_SUMMARY, formatGoodHref, getActivityStatus } from "../shared/activities.js";
import { openEligibilityDialog, openRescheduleDialog } from "../shared/range-controls.js";
import { openAddRangeDialog, openCopyDialog, openDeleteDialog, openReleaseDialog } from "./activity-dialogs.js";

const ACTIVITY = gql`
  query Activity($id: ID!) {
    activity(id: $id) {
      ...ActivitySummary
      revealAt
      rules
      holdSeconds
      applicationCounts {
        pending
        approved
      }
      ranges(first: 1000) {
        id
        name
        paused
        startsAt
        endsAt
        raffle {
          status
        }
        eligibility {
          earlyAccessMinutes
          conditions {
            attribute
            operator
            values
          }
        }
      }
    }
  }
  ${ACTIVITY_SUMMARY}
`;
const PREFLIGHT = gql`
  query Preflight($id: ID!) {
    activity(id: $id) {
      preflight {
        code
        message
        promotionGood {
          id
          name
          imageUrl
          specs {
            value
          }
          sku {
            id
          }
          range {
            id
          }
        }
      }
    }
  }
`;

/** @param {ScreenProps} props */
export function ActivityScreen({ id }) {
  return renderQuery(useQuery(ACTIVITY, { id }), ({ activity }) => {
    if (!activity) return renderNotFound("activity", id);
    const status = getActivityStatus(activity);
    const isEditable = status === "EDITING" || getPhase(activity) === "UPCOMING";
    const { pending = 0, approved = 0 } = activity.applicationCounts ?? {};
    const applicationsLink = h(
      "a",
      { href: formatHref("/review", { activity: id }) },
      `${formatNumber(pending)} pending, ${formatNumber(approved)} approved`,
    );
    return [
      h(
        PageHeader,
        {
          title: activity.name,
          status,
          subtitle: `${activity.channel} channel · ${formatPeriod(activity)}`,
          back: { href: "#/calendar", label: "Calendar" },
        },
        isEditable && h(Button, { label: "Delete", onClick: () => openDeleteDialog(activity) }),
        isEditable && h(Button, { label: "Edit", href: `#/calendar/${id}/edit` }),
        h(Button, { label: "Copy", onClick: () => openCopyDialog(activity) }),
        status === "EDITING"
          ? h(Button, { label: "Release", variant: "primary", onClick: () => openReleaseDialog(activity) })
          : h(Button, {
              label: "Open live view",
              icon: "pulse",
              variant: "primary",
              href: formatHref("/live", { activity: id }),
            }),
      ),
      h(
        Card,
        { title: "Settings" },
        h(ValueList, {
          variant: "details",
          entries: [
            ["Applications", applicationsLink],
            [
              "Application deadline",
              activity.applyDeadline ? formatDateTime(activity.applyDeadline) : "Closed to sellers",
            ],
            ["Goods become public", formatDateTime(activity.revealAt)],
            ["Time to pay", formatDuration(activity.holdSeconds * 1000)],
            activity.rules && ["Terms", activity.rules],
          ],
        }),
      ),
      h(RangesCard, { activity }),
      status !== "ENDED" && h(PreflightCard, { id }),
    ];
  });
}

/** @param {Api.Range} range */
function formatAudience({ eligibility }) {
  if (!eligibility) return "Everybody";
  const attributes = eligibility.conditions.map(({ attribute }) => attribute).join(", ");
  const { earlyAccessMinutes } = eligibility;
  return `By ${attributes}${earlyAccessMinutes ? `, for the first ${formatCount(earlyAccessMinutes, "minute")}` : ""}`;
}

/** @param {{activity: Api.Activity}} props */
const RangesCard = ({ activity }) =>
  h(
    Card,
    {
      title: "Ranges",
      actions:
        getPhase(activity) !== "ENDED" &&
        h(Button, { label: "Add range", icon: "plus", onClick: () => openAddRangeDialog(activity) }),
    },
    renderTable(activity.ranges, {
      label: "Ranges",
      emptyTitle: "No ranges",
      columns: [
        {
          title: "Period",
          kind: "time",
          render: (range) =>
            h("a", { href: formatHref("/live", { activity: activity.id, range: range.id }) }, formatPeriod(range)),
        },
        { title: "Name", render: ({ name }) => name ?? NO_VALUE },
        {
          title: "Sold by",
          render: ({ id, raffle }) => (raffle ? h("a", { href: `#/lotteries/raffles/${id}` }, "Raffle") : "First come"),
        },
        { title: "Audience", render: formatAudience },
        {
          title: "Status",
          render: (range) =>
            h(StatusBadge, {
              status: activity.status === "EDITING" ? "EDITING" : range.paused ? "PAUSED" : getPhase(range),
            }),
        },
        {
          title: "Actions",
          kind: "actions",
          render: (range) =>
            getPhase(range) !== "ENDED" &&
            h(
              ButtonRow,
              null,
              h(Button, { label: "Restrict", variant: "subtle", onClick: () => openEligibilityDialog(range) }),
              h(Button, { label: "Reschedule", variant: "subtle", onClick: () => openRescheduleDialog(range) }),
            ),
        },
      ],
    }),
  );

/** @param {{id: string}} props */
const PreflightCard = ({ id }) =>
  h(
    Card,
    { title: "Preflight" },
    renderQuery(useQuery(PREFLIGHT, { id }), ({ activity }) =>
      renderTable(activity?.preflight ?? [], {
        label: "Preflight findings",
        emptyTitle: "No findings",
        emptyText: "The activity is ready to run.",
        columns: [
          { title: "Finding", render: ({ code }) => h(Badge, { tone: "warning" }, formatEnum(code)) },
          { title: "Details", kind: "wide", render: ({ message }) => message },
          {
            title: "Good",
            render: ({ promotionGood: good }) => (good ? renderGood(good, formatGoodHref(id, good)) : NO_VALUE),
          },
        ],
      }),
    ),
  );
