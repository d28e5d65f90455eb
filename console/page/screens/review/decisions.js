// Approves, rejects or reopens any number of applications, in batches of the API's maximum size.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { formatCount, formatNumber } from "../../lib/format.js";
import { ApiError, gql, toApiError } from "../../lib/http.js";
import { createStore } from "../../lib/store.js";
import { openDialog } from "../../ui/dialog.js";
import { ProgressBar } from "../../ui/display.js";
import { ReasonField } from "../../ui/fields.js";

const BATCH_SIZE = 1000;

const APPROVE = gql`
  mutation ApplicationsApprove($ids: [ID!]!, $revisions: [Int!]) {
    applicationsApprove(ids: $ids, revisions: $revisions) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const REJECT = gql`
  mutation ApplicationsReject($ids: [ID!]!, $reason: String!) {
    applicationsReject(ids: $ids, reason: $reason) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const REOPEN = gql`
  mutation ApplicationsReopen($ids: [ID!]!) {
    applicationsReopen(ids: $ids) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @typedef {{id: string, revision: number, skuId: string}} Item */
/** @typedef {{status: string, verb: string, pastTense: string, effect: string, document: string}} Decision */

/**
 * With its `revision`, an application is not approved if its seller has edited it since it was listed.
 * @type {(application: Api.Application) => Item}
 */
export const toItem = ({ id, revision, sku }) => ({ id, revision, skuId: sku.id });

/** @type {Decision[]} */
export const DECISIONS = [
  {
    status: "PENDING",
    verb: "Reject",
    pastTense: "Rejected",
    effect: "A seller cannot enter a rejected SKU in this activity again.",
    document: REJECT,
  },
  {
    status: "PENDING",
    verb: "Approve",
    pastTense: "Approved",
    effect: "Each becomes a good that sells while its range is open.",
    document: APPROVE,
  },
  {
    status: "REJECTED",
    verb: "Reopen",
    pastTense: "Reopened",
    effect: "Each becomes pending again.",
    document: REOPEN,
  },
];

/**
 * Returns the messages for the items that the API names as invalid, by index. If there are any, it changed nothing.
 * @type {(document: string, batch: Item[], reason?: string) => Promise<Map<number, string>>}
 */
async function submitBatch(document, batch, reason) {
  try {
    await executeMutation(document, {
      ids: batch.map(({ id }) => id),
      revisions: batch.map(({ revision }) => revision),
      reason,
    });
    return new Map();
  } catch (error) {
    const { userErrors } = toApiError(error);
    const isAboutItems = userErrors.every(({ field }) => batch[Number(field?.[1])]);
    if (userErrors.length === 0 || !isAboutItems) throw error;
    return new Map(userErrors.map(({ field, message }) => [Number(field?.[1]), message]));
  }
}

/** @type {(decision: Decision, items: Item[]) => void} */
export function openDecisionDialog({ verb, pastTense, effect, document }, items) {
  const doneCountStore = createStore(0);
  // Kept between submissions, so that a second one continues after a failure.
  let remainingItems = items;
  const Progress = () => {
    const value = doneCountStore.useValue();
    return (
      value > 0 &&
      h(ProgressBar, {
        label: `${pastTense} ${formatNumber(value)} of ${formatNumber(items.length)}`,
        value,
        max: items.length,
      })
    );
  };
  openDialog({
    title: `${verb} ${formatCount(items.length, "application")}?`,
    description: effect,
    fields: [document === REJECT && h(ReasonField, { hint: "Shown to the sellers." }), h(Progress, null)],
    submitLabel: verb,
    cancelLabel: "Close",
    isDestructive: document === REJECT,
    async onSubmit({ reason }, signal) {
      /** @type {Map<Item, string>} */
      const skipped = new Map();
      while (!signal.aborted) {
        const batch = remainingItems.filter((item) => !skipped.has(item)).slice(0, BATCH_SIZE);
        if (batch.length === 0) break;
        const errors = await submitBatch(document, batch, reason);
        for (const [index, message] of errors) skipped.set(/** @type {Item} */ (batch[index]), message);
        if (errors.size > 0) continue;
        remainingItems = [...new Set(remainingItems).difference(new Set(batch))];
        doneCountStore.set(items.length - remainingItems.length);
      }
      const summary = `${pastTense} ${formatCount(doneCountStore.get(), "application")}.`;
      if (skipped.size === 0) return summary;
      const details = [...skipped].map(([{ skuId }, message]) => ({ message: `${skuId}: ${message}` }));
      throw new ApiError("INVALID", summary, [
        { message: `${summary} Skipped ${formatNumber(skipped.size)}:` },
        ...details,
      ]);
    },
  });
}
