// The form that creates or edits an activity.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { gql } from "../../lib/http.js";
import { useQuery } from "../../lib/query.js";
import { navigate } from "../../lib/router.js";
import { getNow } from "../../lib/shop.js";
import { addDays, DAY_MS, parseTimeField, toLocalDate } from "../../lib/time.js";
import { Card, PageHeader } from "../../ui/display.js";
import {
  Checkbox,
  ComboField,
  FieldGrid,
  IntegerField,
  readFieldList,
  renderFieldList,
  TextArea,
  TextField,
  TimeField,
} from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { showToast } from "../../ui/toast.js";

const DEFAULT_HOLD_SECONDS = 900;

const CHANNELS = gql`
  query Channels {
    channels
  }
`;
const ACTIVITY = gql`
  query EditableActivity($id: ID!) {
    activity(id: $id) {
      id
      name
      channel
      startsAt
      endsAt
      applyDeadline
      revealAt
      rules
      holdSeconds
      hidesOtherSkus
      ranges(first: 1000) {
        id
        name
        startsAt
        endsAt
        raffle {
          entriesOpenAt
          entriesCloseAt
        }
      }
    }
  }
`;
const CREATE = gql`
  mutation ActivityCreate($input: ActivityInput!) {
    activityCreate(input: $input) {
      activity {
        id
      }
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const UPDATE = gql`
  mutation ActivityUpdate($id: ID!, $input: ActivityInput!) {
    activityUpdate(id: $id, input: $input) {
      activity {
        id
      }
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @type {(prefix: string, range?: Api.Range) => Children} */
export const renderRangeFields = (prefix, range) => [
  h("input", { type: "hidden", name: `${prefix}.id`, value: range?.id ?? "" }),
  h(
    FieldGrid,
    null,
    h(TextField, { label: "Range name", name: `${prefix}.name`, value: range?.name, hint: "Optional." }),
    h(TimeField, {
      label: "Opens",
      name: `${prefix}.startsAt`,
      instant: range?.startsAt,
      hint: "By default, when the activity starts.",
    }),
    h(TimeField, {
      label: "Closes",
      name: `${prefix}.endsAt`,
      instant: range?.endsAt,
      hint: "By default, when the activity ends.",
    }),
  ),
  h(
    "div",
    { class: "optional-fields" },
    h(Checkbox, {
      label: "Sell by raffle instead of first come, first served",
      name: `${prefix}.isRaffle`,
      isChecked: Boolean(range?.raffle),
    }),
    h(
      FieldGrid,
      null,
      h(TimeField, {
        label: "Entries open",
        name: `${prefix}.raffle.entriesOpenAt`,
        instant: range?.raffle?.entriesOpenAt,
      }),
      h(TimeField, {
        label: "Entries close",
        name: `${prefix}.raffle.entriesCloseAt`,
        instant: range?.raffle?.entriesCloseAt,
      }),
    ),
  ),
];

/** @type {(values: Values, defaultStart: string | undefined, original?: Api.Range) => Variables} */
export function readRangeInput(values, defaultStart, original) {
  const raffle = values.isRaffle && {
    entriesOpenAt: parseTimeField(values["raffle.entriesOpenAt"], original?.raffle?.entriesOpenAt),
    entriesCloseAt: parseTimeField(values["raffle.entriesCloseAt"], original?.raffle?.entriesCloseAt),
  };
  if (raffle && !(raffle.entriesOpenAt && raffle.entriesCloseAt)) {
    throw new Error('A raffle needs both "Entries open" and "Entries close".');
  }
  const startsAt = parseTimeField(values.startsAt, original?.startsAt) ?? defaultStart;
  return {
    id: values.id,
    name: values.name,
    startsAt,
    endsAt: parseTimeField(values.endsAt, original?.endsAt),
    raffle,
  };
}

/** @type {(values: Values, original?: Api.Activity) => Variables} */
function readActivityInput(values, original) {
  const startsAt = parseTimeField(values.startsAt, original?.startsAt);
  return {
    name: values.name,
    channel: values.channel,
    startsAt,
    endsAt: parseTimeField(values.endsAt, original?.endsAt),
    applyDeadline: parseTimeField(values.applyDeadline, original?.applyDeadline),
    revealAt: parseTimeField(values.revealAt, original?.revealAt),
    holdSeconds: Number(values.holdSeconds),
    rules: values.rules,
    hidesOtherSkus: Boolean(values.hidesOtherSkus),
    ranges: readFieldList(values, "ranges").map((range) =>
      readRangeInput(
        range,
        startsAt,
        original?.ranges.find(({ id }) => id === range.id),
      ),
    ),
  };
}

/**
 * Empties the times that equal their defaults, so that they follow when the user moves the activity.
 * @type {(activity: Api.Activity) => Api.Activity}
 */
function clearDefaultTimes(activity) {
  const { startsAt, endsAt, revealAt } = activity;
  const ranges = activity.ranges.map((range) => ({
    ...range,
    startsAt: range.startsAt === startsAt ? "" : range.startsAt,
    endsAt: range.endsAt === endsAt ? "" : range.endsAt,
  }));
  return { ...activity, ranges, revealAt: Date.parse(startsAt) - Date.parse(revealAt) === DAY_MS ? "" : revealAt };
}

/** @param {{activity?: Api.Activity}} props */
function ActivityForm({ activity }) {
  const channels = useQuery(CHANNELS).data?.channels ?? [];
  const today = toLocalDate(getNow());
  /** @param {Values} values */
  async function onSubmit(values) {
    const data = await executeMutation(activity ? UPDATE : CREATE, {
      id: activity?.id,
      input: readActivityInput(values, activity),
    });
    showToast(activity ? "Saved the activity." : "Created the draft.");
    navigate(`/calendar/${(activity ?? data.activityCreate.activity)?.id}`);
  }
  return h(
    Form,
    {
      onSubmit,
      submitLabel: activity ? "Save" : "Create draft",
      onCancel: () => navigate(activity ? `/calendar/${activity.id}` : "/calendar"),
    },
    h(
      FieldGrid,
      null,
      h(TextField, { label: "Name", name: "name", value: activity?.name, isRequired: true }),
      h(ComboField, {
        label: "Channel",
        name: "channel",
        value: activity?.channel ?? "default",
        isRequired: true,
        options: channels.map((channel) => [channel, ""]),
      }),
      h(IntegerField, {
        label: "Time to pay (seconds)",
        name: "holdSeconds",
        value: activity?.holdSeconds ?? DEFAULT_HOLD_SECONDS,
        min: 1,
        isRequired: true,
      }),
    ),
    h(
      FieldGrid,
      null,
      h(TimeField, {
        label: "Starts",
        name: "startsAt",
        instant: activity?.startsAt,
        value: `${addDays(today, 1)}T00:00`,
        isRequired: true,
      }),
      h(TimeField, {
        label: "Ends",
        name: "endsAt",
        instant: activity?.endsAt,
        value: `${addDays(today, 2)}T00:00`,
        isRequired: true,
      }),
      h(TimeField, {
        label: "Application deadline",
        name: "applyDeadline",
        instant: activity?.applyDeadline,
        hint: "Without one, sellers cannot apply.",
      }),
      h(TimeField, {
        label: "Goods become public",
        name: "revealAt",
        instant: activity?.revealAt,
        hint: "By default, 24 hours before the start.",
      }),
    ),
    h(TextArea, { label: "Terms", name: "rules", value: activity?.rules }),
    h(Checkbox, {
      label: "Hide a product's other SKUs while one is on sale",
      name: "hidesOtherSkus",
      isChecked: activity?.hidesOtherSkus,
    }),
    h("h2", null, "Ranges"),
    renderFieldList({ name: "ranges", noun: "Range", items: activity?.ranges ?? [], renderItem: renderRangeFields }),
  );
}

export const NewActivityScreen = () => [
  h(PageHeader, { title: "New activity", back: { href: "#/calendar", label: "Calendar" } }),
  h(Card, null, h(ActivityForm, null)),
];

/** @param {ScreenProps} props */
export const EditActivityScreen = ({ id }) => [
  h(PageHeader, { title: "Edit activity", back: { href: `#/calendar/${id}`, label: "Activity" } }),
  h(
    Card,
    null,
    renderQuery(useQuery(ACTIVITY, { id }), ({ activity }) =>
      activity ? h(ActivityForm, { activity: clearDefaultTimes(activity) }) : renderNotFound("activity", id),
    ),
  ),
];
