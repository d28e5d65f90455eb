// The confirmation dialogs of the live screen's controls.

import { h } from "preact";
import { createIdempotencyKey, executeMutation } from "../../lib/api.js";
import { formatCount, formatMoney, formatRange, formatSpecs } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { openDialog } from "../../ui/dialog.js";
import { Checkbox, FieldGrid, IntegerField, MoneyField, ReasonField } from "../../ui/fields.js";
import { getActivityStatus } from "../shared/activities.js";

const PAUSE_ACTIVITY = gql`
  mutation ActivityPause($id: ID!, $reason: String) {
    activityPause(id: $id, reason: $reason) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const RESUME_ACTIVITY = gql`
  mutation ActivityResume($id: ID!) {
    activityResume(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const PAUSE_RANGE = gql`
  mutation RangePause($id: ID!) {
    rangePause(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const RESUME_RANGE = gql`
  mutation RangeResume($id: ID!) {
    rangeResume(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const PAUSE_GOOD = gql`
  mutation GoodPause($id: ID!) {
    promotionGoodPause(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const RESUME_GOOD = gql`
  mutation GoodResume($id: ID!) {
    promotionGoodResume(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const ADJUST_GOOD = gql`
  mutation GoodAdjust($id: ID!, $by: Int!, $reason: String!, $idempotencyKey: String!) {
    promotionGoodAdjust(id: $id, by: $by, reason: $reason, idempotencyKey: $idempotencyKey) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const UPDATE_GOOD = gql`
  mutation GoodUpdate($id: ID!, $input: PromotionGoodUpdateInput!, $cancelHolds: Boolean!, $reason: String) {
    promotionGoodUpdate(id: $id, input: $input, cancelHolds: $cancelHolds, reason: $reason) {
      cancelledHoldCount
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const REMOVE_GOOD = gql`
  mutation GoodRemove($id: ID!, $cancelHolds: Boolean!, $reason: String) {
    promotionGoodRemove(id: $id, cancelHolds: $cancelHolds, reason: $reason) {
      cancelledHoldCount
      userErrors {
        code
        message
        field
      }
    }
  }
`;

const PAUSE_EFFECT = "New orders are rejected at once. Existing holds can still be paid.";

/** @param {Api.PromotionGood} good */
const formatGood = ({ name, specs }) => (specs.length > 0 ? `${name} (${formatSpecs(specs)})` : name);

/** @param {Api.PromotionGoodChangePayload} payload */
const formatCancelledHolds = ({ cancelledHoldCount }) =>
  cancelledHoldCount > 0 ? ` ${formatCount(cancelledHoldCount, "hold")} cancelled.` : "";

/** @type {(verb: string, activities: Api.Activity[]) => Children} */
const renderOtherActivities = (verb, activities) =>
  activities.map(({ id, name }) => h(Checkbox, { label: `Also ${verb} ${name}`, name: `activity-${id}` }));

/** @type {(document: string, activity: Api.Activity, others: Api.Activity[], values: Values) => Promise<string>} */
async function applyToActivities(document, activity, others, values) {
  const selected = [activity, ...others.filter(({ id }) => values[`activity-${id}`])];
  await Promise.all(selected.map(({ id }) => executeMutation(document, { id, reason: values.reason })));
  return selected.map(({ name }) => name).join(", ");
}

/** @type {(activity: Api.Activity, others: Api.Activity[]) => void} */
export const openStopDialog = (activity, others) =>
  openDialog({
    title: `Stop everything in ${activity.name}?`,
    description: `${PAUSE_EFFECT} You can resume later.`,
    fields: [
      h(ReasonField, { isRequired: false }),
      renderOtherActivities(
        "stop",
        others.filter((other) => getActivityStatus(other) === "RUNNING"),
      ),
    ],
    submitLabel: "Stop everything",
    isDestructive: true,
    onSubmit: async (values) => `Stopped ${await applyToActivities(PAUSE_ACTIVITY, activity, others, values)}.`,
  });

/** @type {(activity: Api.Activity, others: Api.Activity[]) => void} */
export const openResumeDialog = (activity, others) =>
  openDialog({
    title: `Resume ${activity.name}?`,
    description: "Its goods sell again at once. Ranges and goods that were paused individually stay paused.",
    fields: renderOtherActivities(
      "resume",
      others.filter((other) => getActivityStatus(other) === "PAUSED"),
    ),
    submitLabel: "Resume sale",
    onSubmit: async (values) => `Resumed ${await applyToActivities(RESUME_ACTIVITY, activity, others, values)}.`,
  });

/** @type {(subject: {id: string, paused: boolean}, name: string, pauseDocument: string, resumeDocument: string) => void} */
function openPauseDialog({ id, paused }, name, pauseDocument, resumeDocument) {
  const verb = paused ? "Resume" : "Pause";
  openDialog({
    title: `${verb} ${name}?`,
    description: paused ? "It sells again at once." : PAUSE_EFFECT,
    submitLabel: verb,
    async onSubmit() {
      await executeMutation(paused ? resumeDocument : pauseDocument, { id });
      return `${verb}d ${name}.`;
    },
  });
}

/** @param {Api.Range} range */
export const openRangePauseDialog = (range) => openPauseDialog(range, formatRange(range), PAUSE_RANGE, RESUME_RANGE);

/** @param {Api.PromotionGood} good */
export const openGoodPauseDialog = (good) => openPauseDialog(good, formatGood(good), PAUSE_GOOD, RESUME_GOOD);

/** @param {Api.PromotionGood} good */
export function openStockDialog(good) {
  // One key for each dialog, so that submitting again after a lost response adds nothing twice.
  const idempotencyKey = createIdempotencyKey();
  openDialog({
    title: `Add stock to ${formatGood(good)}`,
    description: "The waitlist is served first.",
    fields: [
      h(IntegerField, {
        label: "Units to add",
        name: "by",
        isRequired: true,
        hint: "A negative number takes back unsold units.",
      }),
      h(ReasonField, null),
    ],
    submitLabel: "Add stock",
    async onSubmit(values) {
      const by = Number(values.by);
      await executeMutation(ADJUST_GOOD, { id: good.id, by, reason: values.reason, idempotencyKey });
      return `${by < 0 ? "Took back" : "Added"} ${formatCount(Math.abs(by), "unit")}.`;
    },
  });
}

/** @param {Api.PromotionGood} good */
export const openPriceDialog = (good) =>
  openDialog({
    title: `Correct the price of ${formatGood(good)}`,
    description: `It sells at ${formatMoney(good.price)} now. Existing holds keep their price unless you cancel them.`,
    fields: [
      h(
        FieldGrid,
        null,
        h(MoneyField, { label: "New price", name: "price", value: good.price, isRequired: true }),
        h(IntegerField, {
          label: "Limit per shopper",
          name: "limitPerShopper",
          value: good.limitPerShopper,
          min: 1,
          isRequired: true,
        }),
      ),
      h(ReasonField, { isRequired: false }),
      h(Checkbox, { label: "Cancel unpaid holds at any other price", name: "cancelHolds" }),
    ],
    submitLabel: "Change price",
    async onSubmit({ price = "", limitPerShopper, reason, cancelHolds }) {
      // `good.price` can be a lower ordinary price, which must not replace the flash price unless the user asks.
      const input = {
        price: price !== good.price || cancelHolds ? price : undefined,
        limitPerShopper: Number(limitPerShopper),
      };
      const data = await executeMutation(UPDATE_GOOD, {
        id: good.id,
        input,
        reason,
        cancelHolds: Boolean(cancelHolds),
      });
      return `The price is ${formatMoney(price)}.${formatCancelledHolds(data.promotionGoodUpdate)}`;
    },
  });

/** @param {Api.PromotionGood} good */
export const openRemoveDialog = (good) =>
  openDialog({
    title: `Remove ${formatGood(good)}?`,
    description: "It stops selling permanently. Paid orders are not affected.",
    fields: [h(ReasonField, { isRequired: false }), h(Checkbox, { label: "Cancel unpaid holds", name: "cancelHolds" })],
    submitLabel: "Remove",
    isDestructive: true,
    async onSubmit({ reason, cancelHolds }) {
      const data = await executeMutation(REMOVE_GOOD, { id: good.id, reason, cancelHolds: Boolean(cancelHolds) });
      return `Removed ${formatGood(good)}.${formatCancelledHolds(data.promotionGoodRemove)}`;
    },
  });
