// The form that creates or edits a lottery with its prizes.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { gql } from "../../lib/http.js";
import { useQuery } from "../../lib/query.js";
import { navigate } from "../../lib/router.js";
import { getNow } from "../../lib/shop.js";
import { DAY_MS, parseTimeField } from "../../lib/time.js";
import { Card, Notice, PageHeader } from "../../ui/display.js";
import {
  Checkbox,
  DecimalField,
  FieldGrid,
  IntegerField,
  listEnumOptions,
  readFieldList,
  renderFieldList,
  SelectField,
  splitList,
  TextArea,
  TextField,
  TimeField,
} from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { showToast } from "../../ui/toast.js";

export const EDITABLE_STATUSES = ["EDITING", "WITHDRAWN", "REFUSED"];

export const LOTTERY = gql`
  query Lottery($id: ID!) {
    lottery(id: $id) {
      id
      name
      status
      refusalReason
      startsAt
      endsAt
      totalDraws
      drawsPerShopper
      drawCount
      remainingDraws
      seedHash
      seed
      earning {
        byOrders
        activityId
        holdSeconds
      }
      strategy {
        id
        name
        mode
        prizes {
          id
          name
          kind
          probability
          quantity
          remaining
          content
          codeCount
          excludedFor
        }
      }
    }
  }
`;
const CREATE = gql`
  mutation LotteryCreate($input: LotteryInput!) {
    lotteryCreate(input: $input) {
      lottery {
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
  mutation LotteryUpdate($id: ID!, $input: LotteryInput!) {
    lotteryUpdate(id: $id, input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const UPDATE_STRATEGY = gql`
  mutation StrategyUpdate($id: ID!, $input: StrategyInput!) {
    strategyUpdate(id: $id, input: $input) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;

/** @type {(prefix: string, prize?: Api.Prize) => Children} */
const renderPrizeFields = (prefix, prize) => [
  h("input", { type: "hidden", name: `${prefix}.id`, value: prize?.id ?? "" }),
  h(
    FieldGrid,
    null,
    h(TextField, { label: "Prize name", name: `${prefix}.name`, value: prize?.name, isRequired: true }),
    h(SelectField, {
      label: "Kind",
      name: `${prefix}.kind`,
      options: listEnumOptions(prize ? [prize.kind] : ["COUPON", "PHYSICAL", "REDEEM_CODE", "TEXT"]),
    }),
    h(DecimalField, {
      label: "Probability (0 to 1)",
      name: `${prefix}.probability`,
      value: prize?.probability,
      isRequired: true,
    }),
    h(IntegerField, {
      label: "Quantity",
      name: `${prefix}.quantity`,
      value: prize?.quantity,
      min: 0,
      isRequired: true,
    }),
    h(TextField, {
      label: "Content",
      name: `${prefix}.content`,
      value: prize?.content,
      isWide: true,
      hint: "The text that winners see, or the coupon to issue.",
    }),
  ),
  h(
    "div",
    { class: "redeem-codes" },
    h(TextArea, {
      label: "New redeem codes",
      name: `${prefix}.codes`,
      hint: `One a line. The prize has ${prize?.codeCount ?? 0}.`,
    }),
  ),
];

/** @type {(values: Values, name: string | undefined) => Variables} */
const readStrategyInput = (values, name) => ({
  name,
  mode: values.mode,
  prizes: readFieldList(values, "prizes").map(({ quantity, codes, ...prize }) => ({
    ...prize,
    quantity: Number(quantity),
    codes: prize.kind === "REDEEM_CODE" ? splitList(codes, /\n/) : undefined,
  })),
});

/** @type {(values: Values, original?: Api.Lottery) => Variables} */
function readLotteryInput(values, original) {
  const byOrders = Boolean(values.byOrders);
  return {
    name: values.name,
    startsAt: parseTimeField(values.startsAt, original?.startsAt),
    endsAt: parseTimeField(values.endsAt, original?.endsAt),
    totalDraws: Number(values.totalDraws),
    drawsPerShopper: Number(values.drawsPerShopper),
    earning: byOrders || original?.earning?.byOrders === false ? { ...original?.earning, byOrders } : undefined,
  };
}

/** @param {{lottery?: Api.Lottery}} props */
const LotteryFields = ({ lottery }) => [
  h(
    FieldGrid,
    null,
    h(TextField, { label: "Name", name: "name", value: lottery?.name, isRequired: true }),
    h(TimeField, { label: "Starts", name: "startsAt", instant: lottery?.startsAt ?? getNow(), isRequired: true }),
    h(TimeField, {
      label: "Ends",
      name: "endsAt",
      instant: lottery?.endsAt ?? getNow() + 7 * DAY_MS,
      isRequired: true,
    }),
    h(IntegerField, {
      label: "Total draws",
      name: "totalDraws",
      value: lottery?.totalDraws ?? 10_000,
      min: 1,
      isRequired: true,
    }),
    h(IntegerField, {
      label: "Free draws per shopper",
      name: "drawsPerShopper",
      value: lottery?.drawsPerShopper ?? 1,
      min: 0,
      isRequired: true,
    }),
  ),
  h(Checkbox, { label: "Each paid order earns a draw", name: "byOrders", isChecked: lottery?.earning?.byOrders }),
];

/** @param {{lottery?: Api.Lottery}} props */
function LotteryForm({ lottery }) {
  const isEditable = !lottery || EDITABLE_STATUSES.includes(lottery.status);
  /** @param {Values} values */
  async function onSubmit(values) {
    let id = lottery?.id;
    if (lottery) {
      const { strategy } = lottery;
      // The lottery first: unlike adding prizes and codes, its update can be repeated if the second call is rejected.
      if (isEditable)
        await executeMutation(UPDATE, { id, input: { ...readLotteryInput(values, lottery), strategyId: strategy.id } });
      await executeMutation(UPDATE_STRATEGY, { id: strategy.id, input: readStrategyInput(values, strategy.name) });
    } else {
      const input = { ...readLotteryInput(values), strategy: readStrategyInput(values, values.name) };
      id = (await executeMutation(CREATE, { input })).lotteryCreate.lottery?.id;
    }
    showToast("Saved the lottery.");
    navigate(`/lotteries/${id}`);
  }
  return h(
    Form,
    {
      onSubmit,
      submitLabel: lottery ? "Save" : "Create draft",
      onCancel: () => navigate(lottery ? `/lotteries/${lottery.id}` : "/lotteries"),
    },
    isEditable
      ? h(LotteryFields, { lottery })
      : h(Notice, { tone: "info" }, "Approval freezes the odds. Quantities, contents and codes can still change."),
    h("h2", null, "Prizes"),
    h(
      FieldGrid,
      null,
      h(SelectField, {
        label: "When a prize runs out",
        name: "mode",
        value: lottery?.strategy.mode,
        options: [
          ["SINGLE", "Its share wins nothing"],
          ["OVERALL", "Its share goes to the other prizes"],
        ],
      }),
    ),
    renderFieldList({
      name: "prizes",
      noun: "Prize",
      items: lottery?.strategy.prizes ?? [],
      renderItem: renderPrizeFields,
    }),
  );
}

export const NewLotteryScreen = () => [
  h(PageHeader, { title: "New lottery", back: { href: "#/lotteries", label: "Lotteries" } }),
  h(Card, null, h(LotteryForm, null)),
];

/** @param {ScreenProps} props */
export const EditLotteryScreen = ({ id }) => [
  h(PageHeader, { title: "Edit lottery", back: { href: `#/lotteries/${id}`, label: "Lottery" } }),
  h(
    Card,
    null,
    renderQuery(useQuery(LOTTERY, { id }), ({ lottery }) =>
      lottery ? h(LotteryForm, { lottery }) : renderNotFound("lottery", id),
    ),
  ),
];
