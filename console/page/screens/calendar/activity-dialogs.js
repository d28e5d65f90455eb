// The dialogs that release, copy and delete an activity, and add a range to it.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { formatCount } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { navigate } from "../../lib/router.js";
import { getNow } from "../../lib/shop.js";
import { addDays, MINUTE_MS, toInstant, toLocalDate, toLocalTime } from "../../lib/time.js";
import { openDialog } from "../../ui/dialog.js";
import { Checkbox, FieldGrid, IntegerField, readGroup, TextField, TimeField } from "../../ui/fields.js";
import { readRangeInput, renderRangeFields } from "./activity-form.js";

const MAX_COPY_COUNT = 90;

const RELEASE = gql`
  mutation ActivityRelease($id: ID!) {
    activityRelease(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const DELETE = gql`
  mutation ActivityDelete($id: ID!) {
    activityDelete(id: $id) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const COPY = gql`
  mutation ActivityCopy($id: ID!, $input: [ActivityCopyInput!]!, $withOffers: Boolean!, $skipInvalidOffers: Boolean!) {
    activityCopy(id: $id, input: $input, withOffers: $withOffers, skipInvalidOffers: $skipInvalidOffers) {
      activities {
        id
      }
      skippedOffers {
        code
      }
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const ADD_RANGE = gql`
  mutation RangeAdd($activityId: ID!, $input: RangeInput!) {
    rangeAdd(activityId: $activityId, input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @param {Api.Activity} activity */
export const openReleaseDialog = ({ id, name }) =>
  openDialog({
    title: `Release ${name}?`,
    description: "It becomes public, and its approved goods sell when their ranges open.",
    submitLabel: "Release",
    async onSubmit() {
      await executeMutation(RELEASE, { id });
      return `Released ${name}.`;
    },
  });

/** @param {Api.Activity} activity */
export const openDeleteDialog = ({ id, name }) =>
  openDialog({
    title: `Delete ${name}?`,
    description: "Its ranges, applications and goods are deleted too. This cannot be undone.",
    submitLabel: "Delete",
    isDestructive: true,
    async onSubmit() {
      await executeMutation(DELETE, { id });
      navigate("/calendar");
      return `Deleted ${name}.`;
    },
  });

/** @param {Api.Activity} activity */
export function openCopyDialog(activity) {
  const nextFreeDay = addDays(toLocalDate(Math.max(getNow(), Date.parse(activity.endsAt) - 1)), 1);
  openDialog({
    title: `Copy ${activity.name}`,
    description: "Each copy is a draft with the same ranges, moved to its own start.",
    fields: [
      h(
        FieldGrid,
        null,
        h(TimeField, {
          label: "Starts",
          name: "startsAt",
          value: nextFreeDay + toLocalTime(activity.startsAt).slice(10),
          isRequired: true,
        }),
        h(TextField, { label: "Channel", name: "channel", value: activity.channel, isRequired: true }),
        h(TextField, { label: "Name", name: "name", hint: "By default, the name and the date." }),
        h(IntegerField, {
          label: "Number of copies",
          name: "copyCount",
          value: 1,
          min: 1,
          max: MAX_COPY_COUNT,
          isRequired: true,
          hint: "One a day, at the same time.",
        }),
      ),
      h(Checkbox, { label: "Copy the goods too", name: "withOffers", isChecked: true }),
      h(Checkbox, { label: "Skip goods that are no longer valid", name: "skipInvalidOffers" }),
    ],
    submitLabel: "Copy",
    async onSubmit({ startsAt = "", channel, name, copyCount, withOffers, skipInvalidOffers }) {
      const days = Array.from({ length: Number(copyCount) }, (_, index) => addDays(startsAt.slice(0, 10), index));
      const input = days.map((day) => ({
        startsAt: toInstant(day + startsAt.slice(10)),
        channel,
        name: name && days.length > 1 ? `${name} ${day}` : name,
      }));
      const flags = { withOffers: Boolean(withOffers), skipInvalidOffers: Boolean(withOffers && skipInvalidOffers) };
      const { activities, skippedOffers } = (await executeMutation(COPY, { id: activity.id, input, ...flags }))
        .activityCopy;
      navigate(`/calendar/${activities?.[0]?.id}`);
      const skipped = skippedOffers.length > 0 ? ` Skipped ${formatCount(skippedOffers.length, "good")}.` : "";
      return `Created ${formatCount(days.length, "copy", "copies")}.${skipped}`;
    },
  });
}

/** @param {Api.Activity} activity */
export const openAddRangeDialog = (activity) =>
  openDialog({
    title: "Add a range",
    description: "If the activity is running, the range opens at the next minute by default.",
    fields: renderRangeFields("input"),
    submitLabel: "Add range",
    async onSubmit(values) {
      const nextMinute = Math.ceil(getNow() / MINUTE_MS) * MINUTE_MS;
      const defaultStart = new Date(Math.max(nextMinute, Date.parse(activity.startsAt))).toISOString();
      await executeMutation(ADD_RANGE, {
        activityId: activity.id,
        input: readRangeInput(readGroup(values, "input"), defaultStart),
      });
      return "Added the range.";
    },
  });
