// Webhook delivery and the audit trail.

import { h } from "preact";
import { executeMutation } from "../lib/api.js";
import { formatDateTime, formatNumber, localizeTimes, NO_VALUE } from "../lib/format.js";
import { gql } from "../lib/http.js";
import { usePage } from "../lib/pagination.js";
import { useQuery } from "../lib/query.js";
import { Button } from "../ui/button.js";
import { openDialog } from "../ui/dialog.js";
import { Card, Notice, PageHeader, TwoLines, ValueList } from "../ui/display.js";
import { IntegerField, TextField } from "../ui/fields.js";
import { FilterBar } from "../ui/form.js";
import { EmptyState, renderQuery } from "../ui/states.js";
import { renderPagedTable } from "../ui/table.js";

const POLL_MS = 3000;
const MAX_IDS_SHOWN = 3;

const WEBHOOK = gql`
  query Webhook {
    webhook {
      backlog
      deliveredThrough
      deliveredAt
      failures
      lastError
      nextAttemptAt
    }
  }
`;
const REPLAY = gql`
  mutation WebhookReplay($afterSequence: Long) {
    webhookReplay(afterSequence: $afterSequence) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const AUDIT_TRAIL = gql`
  query AuditTrail($subjectType: String, $subjectId: ID, $actorId: ID, $after: String) {
    auditTrail(subjectType: $subjectType, subjectId: $subjectId, actorId: $actorId, first: 50, after: $after) {
      nodes {
        id
        at
        actorId
        actorRole
        action
        subjectIds
        detail
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;

/** @param {ScreenProps} props */
export const SystemScreen = ({ parameters }) => [
  h(PageHeader, { title: "System" }),
  h(WebhookCard, null),
  h(AuditCard, { parameters }),
];

/** @param {Api.Webhook} webhook */
const openReplayDialog = ({ deliveredThrough }) =>
  openDialog({
    title: "Replay events",
    description:
      "Delivery restarts at once. The receiver gets some events twice, and must skip the ids that it has seen.",
    fields: h(IntegerField, {
      label: "After sequence number",
      name: "afterSequence",
      value: deliveredThrough,
      min: 0,
      max: Number.MAX_SAFE_INTEGER,
      hint: "Leave empty to start at the oldest retained event.",
    }),
    submitLabel: "Replay",
    async onSubmit({ afterSequence }) {
      await executeMutation(REPLAY, { afterSequence: afterSequence && Number(afterSequence) });
      return "Started the replay.";
    },
  });

function WebhookCard() {
  const query = useQuery(WEBHOOK, {}, POLL_MS);
  const webhook = query.data?.webhook;
  return h(
    Card,
    { title: "Webhook", actions: webhook && h(Button, { label: "Replay", onClick: () => openReplayDialog(webhook) }) },
    renderQuery(query, () => {
      if (!webhook)
        return h(EmptyState, {
          title: "No webhook is configured",
          text: "Set DOORBUSTER_WEBHOOK_URL and DOORBUSTER_WEBHOOK_SECRET on every node.",
        });
      return [
        webhook.failures > 0 && h(Notice, { tone: "warning" }, `Delivery is failing: ${webhook.lastError}`),
        h(ValueList, {
          variant: "details",
          entries: [
            ["Backlog", formatNumber(webhook.backlog)],
            ["Delivered through", `Event ${formatNumber(webhook.deliveredThrough)}`],
            ["Last delivery", formatDateTime(webhook.deliveredAt, true)],
            ["Failed attempts", formatNumber(webhook.failures)],
            ["Next attempt", formatDateTime(webhook.nextAttemptAt, true)],
          ],
        }),
      ];
    }),
  );
}

/** @param {unknown} value */
const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null));

/**
 * One line for each changed value, as `price: 9.90 → 8.00`, then one for each other property.
 * @param {unknown} detail
 */
function listDetailLines(detail) {
  if (typeof detail !== "object" || detail === null) return [detail === null ? NO_VALUE : formatValue(detail)];
  const { old: oldValues, new: newValues, ...others } = /** @type {Record<string, Variables | undefined>} */ (detail);
  return [
    ...Object.keys({ ...oldValues, ...newValues })
      .filter((name) => formatValue(oldValues?.[name]) !== formatValue(newValues?.[name]))
      .map((name) => `${name}: ${formatValue(oldValues?.[name])} → ${formatValue(newValues?.[name])}`),
    ...Object.entries(others).map(([name, value]) => `${name}: ${formatValue(value)}`),
  ];
}

/** @param {string[]} ids */
const formatIds = (ids) =>
  ids.slice(0, MAX_IDS_SHOWN).join(", ") +
  (ids.length > MAX_IDS_SHOWN ? ` and ${formatNumber(ids.length - MAX_IDS_SHOWN)} more` : "");

/** @param {{parameters: Values}} props */
function AuditCard({ parameters: { type, subject, actor } }) {
  const page = usePage(
    AUDIT_TRAIL,
    { subjectType: type, subjectId: subject, actorId: actor },
    (data) => data.auditTrail,
  );
  return h(
    Card,
    { title: "Audit trail" },
    h(
      FilterBar,
      { label: "Audit trail" },
      h(TextField, { label: "Subject type", name: "type", value: type, attributes: { placeholder: "promotion_good" } }),
      h(TextField, { label: "Subject ID", name: "subject", value: subject }),
      h(TextField, { label: "Actor ID", name: "actor", value: actor }),
    ),
    renderPagedTable(page, {
      label: "Audit entries",
      emptyTitle: "No changes match",
      columns: [
        { title: "Time", kind: "time", render: ({ at }) => formatDateTime(at, true) },
        { title: "Actor", render: ({ actorId, actorRole }) => h(TwoLines, { primary: actorId, secondary: actorRole }) },
        {
          title: "Action",
          render: ({ action, subjectIds }) =>
            h(TwoLines, { primary: h("code", null, action), secondary: formatIds(subjectIds) }),
        },
        {
          title: "Detail",
          kind: "wide",
          render: ({ detail }) => listDetailLines(detail).map((line) => h("p", null, localizeTimes(line))),
        },
      ],
    }),
  );
}
