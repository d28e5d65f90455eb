// An activity's sales figures and rate charts. The API limits a seller's to its own goods.

import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { executeQuery } from "../../lib/api.js";
import {
  formatCompact,
  formatCount,
  formatDateTime,
  formatMoney,
  formatNumber,
  formatPercent,
  NO_VALUE,
} from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { useLoader, useQuery } from "../../lib/query.js";
import { updateParameters } from "../../lib/router.js";
import { isOperator } from "../../lib/session.js";
import { getNow, getPhase } from "../../lib/shop.js";
import { HOUR_MS, MINUTE_MS } from "../../lib/time.js";
import { Chart } from "../../ui/chart.js";
import { ValueList } from "../../ui/display.js";
import { SelectField } from "../../ui/fields.js";
import { renderQuery } from "../../ui/states.js";

const POLL_MS = 2000;
const MAX_POINT_COUNT = 180;
const INTERVALS_SECONDS = [2, 5, 15, 60, 300, 900, 3600, 21_600, 86_400];
/** @type {Record<string, number>} */
const WINDOWS_MS = { "5m": 5 * MINUTE_MS, "1h": HOUR_MS };

const REPORT = gql`
  query SalesReport($activityId: ID!) {
    report(activityId: $activityId) {
      goods
      soldOutGoods
      quantity
      unitsReserved
      unitsSold
      revenue
      orders
      paidOrders
      conversion
    }
  }
`;
const SERIES = gql`
  query SalesSeries($activityId: ID!, $from: DateTime, $before: DateTime, $intervalSeconds: Int!) {
    salesSeries(activityId: $activityId, from: $from, before: $before, intervalSeconds: $intervalSeconds) {
      startsAt
      orders
      revenue
      rejections
    }
  }
`;

/** @param {string} activityId */
export async function countRecentOrders(activityId) {
  const from = new Date(getNow() - 2 * MINUTE_MS).toISOString();
  const { salesSeries } = await executeQuery(SERIES, { activityId, from, intervalSeconds: 60 });
  return salesSeries.reduce((sum, { orders }) => sum + orders, 0);
}

/** @param {{activityId: string}} props */
export function SalesFigures({ activityId }) {
  return renderQuery(
    useQuery(REPORT, { activityId }, POLL_MS),
    ({ report }) =>
      report &&
      h(ValueList, {
        variant: "figures",
        entries: [
          ["Revenue", formatMoney(report.revenue), formatCount(report.paidOrders, "paid order")],
          ["Units sold", formatNumber(report.unitsSold), `of ${formatNumber(report.quantity)}`],
          ["Units held", formatNumber(report.unitsReserved), "awaiting payment"],
          [
            "Conversion",
            report.conversion === null ? NO_VALUE : formatPercent(report.conversion),
            `of ${formatCount(report.orders, "order")}`,
          ],
          ["Sold out", formatNumber(report.soldOutGoods), `of ${formatCount(report.goods, "good")}`],
        ],
      }),
  );
}

/** @type {(activity: Api.Activity, parameters: Values) => string} */
const getWindow = (activity, parameters) =>
  parameters.window ?? (getPhase(activity) === "ENDED" ? "all" : isOperator() ? "5m" : "1h");

/** @param {{activity: Api.Activity, parameters: Values}} props */
export const WindowField = ({ activity, parameters }) =>
  h(SelectField, {
    label: "Charts",
    name: "window",
    value: getWindow(activity, parameters),
    options: [
      ["5m", "Last 5 minutes"],
      ["1h", "Last hour"],
      ["all", "Whole activity"],
    ],
    onChange: (window) => updateParameters({ window }),
  });

/** @type {(activity: Api.Activity, window: string) => Promise<{points: Api.SalesPoint[], intervalSeconds: number}>} */
async function loadSeries(activity, window) {
  // The API keeps a seller's series by the minute.
  const intervals = INTERVALS_SECONDS.filter((seconds) => isOperator() || seconds >= 60);
  const minSpanMs = isOperator() ? MINUTE_MS : 5 * MINUTE_MS;
  const end = window in WINDOWS_MS ? getNow() : Math.min(getNow(), Date.parse(activity.endsAt));
  const windowStart = Math.max(Date.parse(activity.startsAt), end - (WINDOWS_MS[window] ?? Infinity));
  const start = Math.min(windowStart, end - minSpanMs);
  const intervalSeconds = intervals.find((seconds) => (end - start) / 1000 / seconds <= MAX_POINT_COUNT) ?? 86_400;
  // Whole intervals only: the current one is incomplete, and would show as a drop in the rate.
  const [from, before] = [start, end].map((time) => new Date(time - (time % (intervalSeconds * 1000))).toISOString());
  const { salesSeries } = await executeQuery(SERIES, { activityId: activity.id, from, before, intervalSeconds });
  return { points: salesSeries, intervalSeconds };
}

/** @param {{title: string, measure: "revenue" | "orders" | "rejections", points: Api.SalesPoint[], intervalSeconds: number}} props */
function RateChart({ title, measure, points, intervalSeconds }) {
  const [hoveredIndex, setHoveredIndex] = useState(/** @type {number | null} */ (null));
  const times = useMemo(() => points.map(({ startsAt }) => Date.parse(startsAt) / 1000), [points]);
  const values = useMemo(() => points.map((point) => Number(point[measure]) / intervalSeconds), [points]);
  const formatRate = measure === "revenue" ? formatMoney : formatCompact;
  const hoveredPoint = hoveredIndex === null ? undefined : points[hoveredIndex];
  const peak = formatRate(Math.max(0, ...values));
  return h(
    "section",
    { class: `card rate-chart ${measure}`, "aria-label": title },
    h("h2", null, title),
    h(
      "p",
      null,
      h("strong", null, formatRate(values.at(hoveredIndex ?? -1) ?? 0)),
      h("small", null, hoveredPoint ? formatDateTime(hoveredPoint.startsAt, true) : `peak ${peak}`),
    ),
    h(Chart, { label: `${title} over time, with a peak of ${peak}`, times, values, onHover: setHoveredIndex }),
  );
}

/** @param {{activity: Api.Activity, parameters: Values}} props */
export function SalesCharts({ activity, parameters }) {
  const window = getWindow(activity, parameters);
  const query = useLoader(`${activity.id} ${activity.endsAt} ${window}`, () => loadSeries(activity, window), POLL_MS);
  return renderQuery(query, (series) =>
    h(
      "div",
      { class: "rate-charts" },
      h(RateChart, { title: "Revenue per second", measure: "revenue", ...series }),
      h(RateChart, { title: "Orders per second", measure: "orders", ...series }),
      h(RateChart, { title: "Rejections per second", measure: "rejections", ...series }),
    ),
  );
}
