// The live screen: an activity's figures, rates and stock, with its controls.

import { h } from "preact";
import { formatDuration, formatPeriod, formatRange } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { useClock, useQuery } from "../../lib/query.js";
import { formatHref, navigate, updateParameters } from "../../lib/router.js";
import { findCurrent, getPhase } from "../../lib/shop.js";
import { Button } from "../../ui/button.js";
import { Card, Notice, PageHeader } from "../../ui/display.js";
import { SelectField } from "../../ui/fields.js";
import { EmptyState, renderNotFound, renderQuery } from "../../ui/states.js";
import {
  ACTIVITY_SUMMARY,
  ActivityField,
  getActivityStatus,
  listRangeOptions,
  useSelectedActivity,
} from "../shared/activities.js";
import { openEndRangeDialog, openRescheduleDialog } from "../shared/range-controls.js";
import { countRecentOrders, SalesCharts, SalesFigures, WindowField } from "../shared/sales.js";
import { openRangePauseDialog, openResumeDialog, openStopDialog } from "./controls.js";
import { GoodsTable } from "./goods.js";

const POLL_MS = 5000;

const ACTIVITY = gql`
  query LiveActivity($id: ID!) {
    activity(id: $id) {
      ...ActivitySummary
      ranges(first: 1000) {
        id
        name
        paused
        startsAt
        endsAt
      }
    }
  }
  ${ACTIVITY_SUMMARY}
`;

/**
 * The running activity with the most orders in the last minutes, or else the next or the latest one.
 * @param {Api.Activity[]} activities
 */
async function findBusiestActivity(activities) {
  const released = activities.filter(({ status }) => status !== "EDITING");
  const running = released.filter((activity) => getPhase(activity) === "RUNNING");
  const orderCounts = await Promise.all(running.map(({ id }) => countRecentOrders(id)));
  const maxOrderCount = Math.max(1, ...orderCounts);
  return running[orderCounts.indexOf(maxOrderCount)] ?? findCurrent(released);
}

/** @param {ScreenProps} props */
export function LiveScreen({ parameters }) {
  const { choices, activityId } = useSelectedActivity(parameters, findBusiestActivity);
  if (activityId) return h(LiveActivity, { activityId, activities: choices.data ?? [], parameters });
  return [
    h(PageHeader, { title: "Live sale" }),
    renderQuery(choices, () =>
      h(
        Card,
        null,
        h(
          EmptyState,
          {
            title: "No sale yet",
            text: "Import your catalog, then create and release an activity. Its orders and stock appear here.",
          },
          h(Button, { label: "Import a catalog", href: formatHref("/imports", { kind: "CATALOG" }) }),
          h(Button, { label: "Create an activity", variant: "primary", href: "#/calendar/new" }),
        ),
      ),
    ),
  ];
}

/** @param {{period: {startsAt: string, endsAt: string}}} props */
function Countdown({ period }) {
  const now = useClock();
  if (getPhase(period) === "UPCOMING") return `Starts in ${formatDuration(Date.parse(period.startsAt) - now)}`;
  return getPhase(period) === "RUNNING" ? `Ends in ${formatDuration(Date.parse(period.endsAt) - now)}` : "Ended";
}

/** @param {{activityId: string, activities: Api.Activity[], parameters: Values}} props */
function LiveActivity({ activityId, activities, parameters }) {
  return renderQuery(useQuery(ACTIVITY, { id: activityId }, POLL_MS), ({ activity }) => {
    if (!activity) return renderNotFound("activity", activityId);
    const status = getActivityStatus(activity);
    const others = activities.filter(({ id }) => id !== activity.id);
    const range = activity.ranges.find(({ id }) => id === parameters.range) ?? findCurrent(activity.ranges);
    return [
      h(
        PageHeader,
        {
          title: activity.name,
          status,
          subtitle: [
            `${activity.channel} channel · ${formatPeriod(activity)} · `,
            h("span", { class: "countdown" }, h(Countdown, { period: activity })),
          ],
        },
        h(
          "div",
          { class: "inline-fields" },
          h(ActivityField, { activities, value: activityId, onChange: (id) => navigate("/live", { activity: id }) }),
          h(WindowField, { activity, parameters }),
        ),
        status === "PAUSED" &&
          h(Button, {
            label: "Resume sale",
            icon: "play",
            variant: "primary",
            onClick: () => openResumeDialog(activity, others),
          }),
        ["RUNNING", "UPCOMING"].includes(status) &&
          h(Button, {
            label: "Stop everything",
            icon: "stop",
            variant: "danger",
            onClick: () => openStopDialog(activity, others),
          }),
      ),
      status === "PAUSED" &&
        h(
          Notice,
          { tone: "warning" },
          "This activity is stopped: nothing can be ordered. Existing holds can still be paid.",
        ),
      h(SalesFigures, { activityId }),
      h(SalesCharts, { activity, parameters }),
      range && h(RangeCard, { activity, range, parameters }),
    ];
  });
}

/** @param {{activity: Api.Activity, range: Api.Range, parameters: Values}} props */
function RangeCard({ activity, range, parameters }) {
  const phase = getPhase(range);
  const actions = [
    activity.ranges.length > 1 &&
      h(
        "div",
        { class: "inline-fields" },
        h(SelectField, {
          label: "Range",
          name: "range",
          value: range.id,
          options: listRangeOptions(activity.ranges),
          onChange: (id) => updateParameters({ range: id, good: undefined }),
        }),
      ),
    phase !== "ENDED" && [
      h(Button, {
        label: range.paused ? "Resume range" : "Pause range",
        icon: range.paused ? "play" : "pause",
        onClick: () => openRangePauseDialog(range),
      }),
      h(Button, {
        label: phase === "RUNNING" ? "Extend" : "Move",
        icon: "clock",
        onClick: () => openRescheduleDialog(range),
      }),
    ],
    phase === "RUNNING" && h(Button, { label: "End now", onClick: () => openEndRangeDialog(range) }),
  ];
  return h(Card, { title: formatRange(range), actions }, h(GoodsTable, { key: range.id, activity, range, parameters }));
}
