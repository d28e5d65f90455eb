// The calendar: a week of activities by channel, and a searchable list of all of them.

import { h } from "preact";
import { formatDate, formatEnum, formatPeriod, formatTime, formatWeekday } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { createPageLoader, iteratePages, usePage } from "../../lib/pagination.js";
import { useLoader } from "../../lib/query.js";
import { updateParameters } from "../../lib/router.js";
import { getNow } from "../../lib/shop.js";
import { addDays, DAY_MS, toLocalDate } from "../../lib/time.js";
import { Button } from "../../ui/button.js";
import { Card, getTone, PageHeader, StatusBadge } from "../../ui/display.js";
import { SelectField, TextField } from "../../ui/fields.js";
import { FilterBar } from "../../ui/form.js";
import { EmptyState, renderQuery } from "../../ui/states.js";
import { renderPagedTable } from "../../ui/table.js";
import { ACTIVITY_SUMMARY, getActivityStatus } from "../shared/activities.js";

const DAY_COUNT = 7;

const ACTIVITIES = gql`
  query Activities($from: Date, $to: Date, $search: String, $status: ActivityStatus, $first: Int, $after: String) {
    activities(from: $from, to: $to, search: $search, status: $status, first: $first, after: $after) {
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

/** @param {ScreenProps} props */
export function CalendarScreen({ parameters }) {
  const { from = "", search, status } = parameters;
  const today = toLocalDate(getNow());
  const firstDay = /^\d{4}-\d\d-\d\d$/.test(from) && Date.parse(from) ? from : today;
  const page = usePage(ACTIVITIES, { search, status }, (data) => data.activities);
  return [
    h(
      PageHeader,
      { title: "Calendar", subtitle: "Activities of one channel never overlap. Different channels run side by side." },
      h(Button, { label: "New activity", icon: "plus", variant: "primary", href: "#/calendar/new" }),
    ),
    h(Week, { firstDay, today }),
    h(
      Card,
      { title: "All activities" },
      h(
        FilterBar,
        { label: "Activities" },
        h(TextField, {
          label: "Search",
          name: "search",
          value: search,
          attributes: { type: "search", placeholder: "Activity name" },
        }),
        h(SelectField, {
          label: "Status",
          name: "status",
          value: status,
          options: [
            ["", "Any"],
            ["EDITING", "Draft"],
            ["RELEASED", "Upcoming or running"],
            ["OVER", "Ended"],
          ],
        }),
      ),
      renderPagedTable(page, {
        label: "Activities",
        emptyTitle: "No activities",
        columns: [
          { title: "Name", kind: "wide", render: ({ id, name }) => h("a", { href: `#/calendar/${id}` }, name) },
          { title: "Channel", render: ({ channel }) => channel },
          { title: "Period", kind: "time", render: formatPeriod },
          { title: "Status", render: (activity) => h(StatusBadge, { status: getActivityStatus(activity) }) },
        ],
      }),
    ),
  ];
}

/** @param {{firstDay: string, today: string}} props */
function Week({ firstDay, today }) {
  const lastDay = addDays(firstDay, DAY_COUNT - 1);
  const query = useLoader(firstDay, async () => {
    const loadPage = createPageLoader(
      ACTIVITIES,
      { from: firstDay, to: lastDay, first: 100 },
      (data) => data.activities,
    );
    const pages = await Array.fromAsync(iteratePages(loadPage));
    return pages.flatMap(({ nodes }) => nodes).toReversed();
  });
  /** @param {number} dayCount */
  const moveWeek = (dayCount) => updateParameters({ from: addDays(firstDay, dayCount) });
  const actions = [
    h(Button, { label: "Previous week", icon: "left", isIconOnly: true, onClick: () => moveWeek(-DAY_COUNT) }),
    h(Button, { label: "Today", onClick: () => updateParameters({ from: undefined }) }),
    h(Button, { label: "Next week", icon: "right", isIconOnly: true, onClick: () => moveWeek(DAY_COUNT) }),
  ];
  const dayHeaders = Array.from({ length: DAY_COUNT }, (_, index) => addDays(firstDay, index)).map((day) =>
    h("span", { "aria-current": day === today ? "date" : undefined }, `${formatWeekday(day)} ${Number(day.slice(8))}`),
  );
  return h(
    Card,
    { title: `${formatDate(firstDay)} – ${formatDate(lastDay)}`, actions },
    renderQuery(query, (activities) => {
      if (activities.length === 0) return h(EmptyState, { title: "Nothing is scheduled in this week" });
      const channels = [...Map.groupBy(activities, ({ channel }) => channel)].toSorted(([a], [b]) =>
        a.localeCompare(b),
      );
      return h(
        "div",
        { class: "week" },
        h("div", { class: "week-row week-days" }, h("span", null, "Channel"), h("div", null, dayHeaders)),
        channels.map(([channel, members]) =>
          h(
            "div",
            { class: "week-row" },
            h("h3", null, channel),
            h(
              "div",
              null,
              members.map((activity) => renderBar(activity, firstDay)),
            ),
          ),
        ),
      );
    }),
  );
}

/** @type {(activity: Api.Activity, firstDay: string) => Children} */
function renderBar(activity, firstDay) {
  /** @param {number} instant */
  const getColumn = (instant) => 1 + (Date.parse(toLocalDate(instant)) - Date.parse(firstDay)) / DAY_MS;
  const firstColumn = Math.max(1, getColumn(Date.parse(activity.startsAt)));
  // `endsAt` is exclusive, so an activity that ends at midnight does not cover the next day.
  const lastColumn = Math.min(DAY_COUNT, getColumn(Date.parse(activity.endsAt) - 1));
  const status = getActivityStatus(activity);
  return h(
    "a",
    {
      class: `week-bar ${getTone(status)}`,
      href: `#/calendar/${activity.id}`,
      title: `${activity.name}: ${formatPeriod(activity)}`,
      style: { gridColumn: `${firstColumn} / ${lastColumn + 1}` },
    },
    h("strong", null, activity.name),
    h("small", null, `${status === "EDITING" ? "Draft" : formatEnum(status)} · ${formatTime(activity.startsAt)}`),
  );
}
