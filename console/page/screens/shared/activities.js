// Choosing an activity, and the parts of one that several screens show.

import { h } from "preact";
import { useEffect } from "preact/hooks";
import { executeQuery } from "../../lib/api.js";
import { formatRange } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { useLoader } from "../../lib/query.js";
import { formatHref, updateParameters } from "../../lib/router.js";
import { findCurrent, getNow, getPhase } from "../../lib/shop.js";
import { toLocalDate } from "../../lib/time.js";
import { SelectField } from "../../ui/fields.js";

const POLL_MS = 15_000;

export const ACTIVITY_SUMMARY = gql`
  fragment ActivitySummary on Activity {
    id
    name
    channel
    status
    paused
    startsAt
    endsAt
    applyDeadline
  }
`;
const ACTIVITY_CHOICES = gql`
  query ActivityChoices($from: Date, $to: Date) {
    activities(from: $from, to: $to, first: 100) {
      nodes {
        ...ActivitySummary
      }
    }
  }
  ${ACTIVITY_SUMMARY}
`;

/** The activities around today, latest first. Two queries, so that many future ones cannot displace the running one. */
export function useActivityChoices() {
  const loadChoices = async () => {
    const today = toLocalDate(getNow());
    const results = await Promise.all(
      [{ from: today }, { to: today }].map((bounds) => executeQuery(ACTIVITY_CHOICES, bounds)),
    );
    const activities = results.flatMap((data) => data.activities.nodes);
    return [...new Map(activities.map((activity) => [activity.id, activity])).values()];
  };
  return useLoader("activity choices", loadChoices, POLL_MS);
}

/**
 * The activities, and the id of the one that the URL selects. A default is written to the URL, so that the screen does
 * not switch to another activity while the user works.
 * @returns {{choices: import("../../lib/query.js").QueryState<Api.Activity[]>, activityId?: string}}
 * @param {Values} parameters
 * @param {(activities: Api.Activity[]) => Promise<Api.Activity | undefined> | Api.Activity | undefined} findDefault
 */
export function useSelectedActivity(parameters, findDefault) {
  const choices = useActivityChoices();
  const candidates = parameters.activity ? [] : (choices.data ?? []);
  const fallback = useLoader(
    candidates.map(({ id }) => id).join(),
    async () => (await findDefault(candidates)) ?? null,
  );
  const activityId = parameters.activity ?? fallback.data?.id;
  const isChoosing = candidates.length > 0 && fallback.data === undefined;
  useEffect(() => {
    if (activityId !== parameters.activity) updateParameters({ activity: activityId });
  }, [activityId, parameters.activity]);
  return { choices: isChoosing ? { error: fallback.error } : choices, activityId };
}

/** The activity that is being prepared: the next to start, or else the current one. */
export const findNextActivity = (/** @type {Api.Activity[]} */ activities) =>
  findCurrent(activities.filter((activity) => getPhase(activity) === "UPCOMING")) ?? findCurrent(activities);

/** @param {{activities?: Api.Activity[], value?: string, labelOfAll?: string, onChange?: (id: string) => void}} props */
export function ActivityField({ activities = [], value, labelOfAll, onChange }) {
  /** @type {import("../../ui/fields.js").Option[]} */
  const options = activities.map(({ id, name }) => [id, name]);
  if (value && !activities.some(({ id }) => id === value)) options.push([value, `Activity ${value}`]);
  if (labelOfAll) options.unshift(["", labelOfAll]);
  return h(SelectField, { label: "Activity", name: "activity", value, options, onChange, isRequired: !labelOfAll });
}

/** @type {(ranges: Api.Range[]) => import("../../ui/fields.js").Option[]} */
export const listRangeOptions = (ranges) => ranges.map((range) => [range.id, formatRange(range)]);

/** @param {Api.Activity} activity */
export function getActivityStatus(activity) {
  if (activity.status === "EDITING") return "EDITING";
  const phase = getPhase(activity);
  return activity.paused && phase !== "ENDED" ? "PAUSED" : phase;
}

/** @type {(activityId: string | undefined, good: Api.PromotionGood) => string} */
export const formatGoodHref = (activityId, good) =>
  formatHref("/live", { activity: activityId, range: good.range.id, good: good.id });
