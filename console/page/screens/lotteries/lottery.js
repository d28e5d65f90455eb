// One lottery: its approval steps, its prizes with their odds and stock, and its draws.

import { h } from "preact";
import { executeMutation } from "../../lib/api.js";
import { formatDateTime, formatEnum, formatNumber, formatPercent, formatPeriod } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { usePage } from "../../lib/pagination.js";
import { useQuery } from "../../lib/query.js";
import { formatHref } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { openDialog } from "../../ui/dialog.js";
import { Card, Notice, PageHeader, StatusBadge, TwoLines, ValueList } from "../../ui/display.js";
import { listEnumOptions, ReasonField, SelectField } from "../../ui/fields.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { renderPagedTable, renderTable } from "../../ui/table.js";
import { EDITABLE_STATUSES, LOTTERY } from "./lottery-form.js";

const POLL_MS = 5000;

const TRANSITION = gql`
  mutation LotteryTransition($id: ID!, $action: LotteryAction!, $reason: String) {
    lotteryTransition(id: $id, action: $action, reason: $reason) {
      lottery {
        status
      }
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const EXCLUDE = gql`
  mutation PrizeExclude($id: ID!, $for: PrizeExclusion!) {
    prizeExclude(id: $id, for: $for) {
      userErrors {
        code
        message
        field
      }
    }
  }
`;
const DRAWS = gql`
  query Draws($lotteryId: ID!, $after: String) {
    draws(lotteryId: $lotteryId, after: $after) {
      nodes {
        id
        number
        shopperId
        createdAt
        prize {
          name
        }
        award {
          status
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;

/** @type {{action: Api.LotteryAction, statuses: string[], effect: string, isPrimary?: boolean}[]} */
const TRANSITIONS = [
  { action: "CLOSE", statuses: ["APPROVED", "RUNNING", "REOPENED"], effect: "It takes no more draws." },
  { action: "REOPEN", statuses: ["CLOSED"], effect: "It takes draws again until its end." },
  { action: "WITHDRAW", statuses: ["SUBMITTED"], effect: "It can be edited and submitted again." },
  { action: "REFUSE", statuses: ["SUBMITTED"], effect: "It can be edited and submitted again." },
  { action: "SUBMIT", statuses: EDITABLE_STATUSES, effect: "It then waits for approval.", isPrimary: true },
  {
    action: "APPROVE",
    statuses: ["SUBMITTED"],
    effect: "This freezes its odds and publishes its seed's hash.",
    isPrimary: true,
  },
];

/** @type {(lottery: Api.Lottery, transition: (typeof TRANSITIONS)[number]) => void} */
const openTransitionDialog = ({ id, name }, { action, effect }) =>
  openDialog({
    title: `${formatEnum(action)} ${name}?`,
    description: effect,
    fields: h(ReasonField, { isRequired: action === "REFUSE" }),
    submitLabel: formatEnum(action),
    async onSubmit({ reason }) {
      const { lottery } = (await executeMutation(TRANSITION, { id, action, reason })).lotteryTransition;
      return `The lottery is ${lottery?.status.toLowerCase()}.`;
    },
  });

/** @param {Api.Prize} prize */
const openExclusionDialog = ({ id, name, excludedFor }) =>
  openDialog({
    title: `Who cannot win ${name}?`,
    description: "This applies from the next draw.",
    fields: h(SelectField, {
      label: "Excluded for",
      name: "for",
      value: excludedFor,
      options: listEnumOptions(["NOBODY", "FLAGGED", "EVERYBODY"]),
    }),
    submitLabel: "Save",
    async onSubmit(values) {
      await executeMutation(EXCLUDE, { id, for: values.for });
      return "Saved the exclusion.";
    },
  });

/** @param {ScreenProps} props */
export function LotteryScreen({ id }) {
  return renderQuery(useQuery(LOTTERY, { id }, POLL_MS), ({ lottery }) => {
    if (!lottery) return renderNotFound("lottery", id);
    const { status, strategy, seedHash, seed } = lottery;
    const winProbability = strategy.prizes.reduce((sum, { probability }) => sum + Number(probability), 0);
    return [
      h(
        PageHeader,
        {
          title: lottery.name,
          status,
          subtitle: formatPeriod(lottery),
          back: { href: "#/lotteries", label: "Lotteries" },
        },
        h(Button, { label: "Pending awards", href: formatHref("/lotteries/awards", { lottery: id }) }),
        h(Button, { label: "Edit", href: `#/lotteries/${id}/edit` }),
        TRANSITIONS.filter(({ statuses }) => statuses.includes(status)).map((transition) =>
          h(Button, {
            label: formatEnum(transition.action),
            variant: transition.isPrimary ? "primary" : undefined,
            onClick: () => openTransitionDialog(lottery, transition),
          }),
        ),
      ),
      lottery.refusalReason && h(Notice, { tone: "warning" }, `Refused: ${lottery.refusalReason}`),
      h(ValueList, {
        variant: "figures",
        entries: [
          ["Draws made", formatNumber(lottery.drawCount)],
          ["Draws left", formatNumber(lottery.remainingDraws)],
          ["Free draws per shopper", formatNumber(lottery.drawsPerShopper)],
          ["Chance of a prize", formatPercent(winProbability, 4)],
        ],
      }),
      h(PrizesCard, { prizes: strategy.prizes }),
      h(DrawsCard, { lotteryId: id }),
      seedHash &&
        h(
          Card,
          { title: "Verification" },
          h(ValueList, {
            variant: "details",
            entries: [
              ["Seed hash", h("code", null, seedHash)],
              ["Seed", seed ? h("code", null, seed) : "Published after the end"],
            ],
          }),
        ),
    ];
  });
}

/** @param {{prizes: Api.Prize[]}} props */
const PrizesCard = ({ prizes }) =>
  h(
    Card,
    { title: "Prizes" },
    renderTable(prizes, {
      label: "Prizes",
      emptyTitle: "No prizes",
      columns: [
        {
          title: "Prize",
          kind: "wide",
          render: ({ name, kind }) => h(TwoLines, { primary: name, secondary: formatEnum(kind) }),
        },
        { title: "Odds", kind: "number", render: ({ probability }) => formatPercent(Number(probability), 4) },
        {
          title: "Stock",
          kind: "number",
          render: ({ remaining, quantity }) => `${formatNumber(remaining)} of ${formatNumber(quantity)} left`,
        },
        { title: "Excluded for", render: ({ excludedFor }) => formatEnum(excludedFor) },
        {
          title: "Actions",
          kind: "actions",
          render: (prize) =>
            h(Button, {
              label: "Exclude",
              accessibleName: `Exclude: ${prize.name}`,
              variant: "subtle",
              onClick: () => openExclusionDialog(prize),
            }),
        },
      ],
    }),
  );

/** @param {{lotteryId: string}} props */
const DrawsCard = ({ lotteryId }) =>
  h(
    Card,
    { title: "Draws" },
    renderPagedTable(
      usePage(DRAWS, { lotteryId }, (data) => data.draws, POLL_MS),
      {
        label: "Draws",
        emptyTitle: "No draws yet",
        columns: [
          { title: "Number", kind: "number", render: ({ number }) => formatNumber(number) },
          { title: "Time", kind: "time", render: ({ createdAt }) => formatDateTime(createdAt, true) },
          { title: "Shopper", render: ({ shopperId }) => shopperId },
          { title: "Result", kind: "wide", render: ({ prize }) => prize?.name ?? "No prize" },
          { title: "Award", render: ({ award }) => award && h(StatusBadge, { status: award.status }) },
        ],
      },
    ),
  );
