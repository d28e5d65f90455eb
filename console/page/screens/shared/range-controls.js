// The dialogs that move, end and restrict a range.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { formatDateTime, formatRange } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { getPhase } from "../../lib/shop.js";
import { parseTimeField } from "../../lib/time.js";
import { openDialog } from "../../ui/dialog.js";
import {
  FieldGrid,
  renderFieldList,
  IntegerField,
  readFieldList,
  SelectField,
  splitList,
  TextField,
  TimeField,
} from "../../ui/fields.js";

const RESCHEDULE = gql`
  mutation RangeReschedule($id: ID!, $startsAt: DateTime, $endsAt: DateTime, $endNow: Boolean! = false) {
    rangeReschedule(id: $id, startsAt: $startsAt, endsAt: $endsAt, endNow: $endNow) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const SET_ELIGIBILITY = gql`
  mutation RangeEligibilitySet($id: ID!, $input: RangeEligibilityInput) {
    rangeEligibilitySet(id: $id, input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @type {import("../../ui/fields.js").Option[]} */
const OPERATORS = [
  ["EQ", "is"],
  ["NE", "is not"],
  ["ONE_OF", "is one of"],
  ["GE", "is at least"],
  ["GT", "is more than"],
  ["LE", "is at most"],
  ["LT", "is less than"],
];

/** @param {Api.Range} range */
export function openRescheduleDialog(range) {
  const isRunning = getPhase(range) === "RUNNING";
  openDialog({
    title: isRunning ? "Extend the range" : "Move the range",
    description: `${formatRange(range)}. Shoppers see the new times at once.`,
    fields: h(
      FieldGrid,
      null,
      !isRunning && h(TimeField, { label: "Starts", name: "startsAt", instant: range.startsAt, isRequired: true }),
      h(TimeField, { label: "Ends", name: "endsAt", instant: range.endsAt, isRequired: true }),
    ),
    submitLabel: isRunning ? "Extend" : "Move",
    async onSubmit(values) {
      const endsAt = parseTimeField(values.endsAt, range.endsAt);
      await executeMutation(RESCHEDULE, {
        id: range.id,
        startsAt: parseTimeField(values.startsAt, range.startsAt),
        endsAt,
      });
      return `The range now ends on ${formatDateTime(endsAt ?? null)}.`;
    },
  });
}

/** @param {Api.Range} range */
export const openEndRangeDialog = (range) =>
  openDialog({
    title: "End the range now?",
    description: `The goods of ${formatRange(range)} stop selling permanently. Existing holds can still be paid.`,
    submitLabel: "End now",
    isDestructive: true,
    async onSubmit() {
      await executeMutation(RESCHEDULE, { id: range.id, endNow: true });
      return "The range has ended.";
    },
  });

/** @type {(prefix: string, condition?: Api.AudienceCondition) => Children} */
const renderCondition = (prefix, condition) =>
  h(
    FieldGrid,
    null,
    h(TextField, { label: "Attribute", name: `${prefix}.attribute`, value: condition?.attribute }),
    h(SelectField, { label: "Comparison", name: `${prefix}.operator`, value: condition?.operator, options: OPERATORS }),
    h(TextField, { label: "Value", name: `${prefix}.values`, value: condition?.values.join(", ") }),
  );

/** @param {Api.Range} range */
export const openEligibilityDialog = (range) =>
  openDialog({
    title: "Restrict the range",
    description:
      "Only shoppers whose token attributes meet every condition can order. Clear the attributes to admit everybody.",
    fields: [
      renderFieldList({
        name: "conditions",
        noun: "Condition",
        items: range.eligibility?.conditions ?? [],
        renderItem: renderCondition,
      }),
      h(IntegerField, {
        label: "Early access (minutes)",
        name: "earlyAccessMinutes",
        min: 1,
        value: range.eligibility?.earlyAccessMinutes,
        hint: "Leave empty to restrict the whole range.",
      }),
    ],
    submitLabel: "Save",
    async onSubmit(values) {
      const conditions = readFieldList(values, "conditions")
        .filter(({ attribute }) => attribute)
        .map((condition) => ({
          ...condition,
          values: condition.operator === "ONE_OF" ? splitList(condition.values) : [condition.values ?? ""],
        }));
      const input = { conditions, earlyAccessMinutes: values.earlyAccessMinutes && Number(values.earlyAccessMinutes) };
      await executeMutation(SET_ELIGIBILITY, { id: range.id, input: conditions.length > 0 ? input : null });
      return conditions.length > 0 ? "The range is restricted." : "The range is open to everybody.";
    },
  });
