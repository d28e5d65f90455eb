// Sets up sales and reads results through the API.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { server } from "./environment.ts";
import { getRequiredVariable } from "./server.ts";

const createToken = (role: string): string =>
  execFileSync(getRequiredVariable("DOORBUSTER_BINARY"), ["token", "--role", role], { encoding: "utf8" }).trim();

export const operatorToken = createToken("operator");
export const serviceToken = createToken("service");

/** Returns the operation's first root field, and fails on any error or user error. */
export async function executeOperation(token: string, query: string, variables: object = {}): Promise<any> {
  const response = await fetch(`${server.directUrl}/graphql`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${token}`, connection: "close" },
    body: JSON.stringify({ query, variables }),
  });
  const text = await response.text();
  assert.doesNotMatch(text, /"errors"|"userErrors":\[\{/);
  return Object.values(JSON.parse(text).data)[0];
}

const USER_ERRORS = "userErrors { message field }";

/** Runs a mutation whose arguments are given as `name: [GraphQL type, value]`. */
export function executeMutation(
  token: string,
  field: string,
  args: Record<string, [string, unknown]>,
  selection = "",
): Promise<any> {
  const entries = Object.entries(args);
  const definitions = entries.map(([name, [type]]) => `$${name}: ${type}`);
  const assignments = entries.map(([name]) => `${name}: $${name}`);
  const variables = Object.fromEntries(entries.map(([name, [, value]]) => [name, value]));
  return executeOperation(
    token,
    `mutation (${definitions}) { ${field}(${assignments}) { ${selection} ${USER_ERRORS} } }`,
    variables,
  );
}

/** The time `minutes` after the start of the server's current hour. */
export const getTime = (minutes: number): string => new Date(server.getCurrentHour() + minutes * 60_000).toISOString();

export type Offer = {
  name: string;
  size?: string;
  price?: string;
  catalogPrice?: string;
  quantity?: number;
  limit?: number;
};
export type RangePlan = { name?: string; startsAt: string; endsAt?: string; raffle?: object; offers?: Offer[] };
export type Sale = { channel: string; activityId: string; rangeIds: string[]; goodIds: string[] };

let saleCount = 0;

/** Releases an activity that lasts from its first range's start for `durationMinutes`, by default in a new channel. */
export async function createSale(
  ranges: RangePlan[],
  { name = `Sale ${saleCount}`, channel = `channel-${saleCount}`, durationMinutes = 600 } = {},
): Promise<Sale> {
  saleCount++;
  const startsAt = ranges[0]!.startsAt;
  const endsAt = new Date(Date.parse(startsAt) + durationMinutes * 60_000).toISOString();
  const rangeInputs = ranges.map((range) => ({ ...range, offers: undefined }));
  const input = { name, channel, startsAt, endsAt, holdSeconds: 3_600, ranges: rangeInputs };
  const { activity } = await executeMutation(
    operatorToken,
    "activityCreate",
    { input: ["ActivityInput!", input], release: ["Boolean!", true] },
    "activity { id ranges { id } }",
  );
  const sale: Sale = {
    channel,
    activityId: activity.id,
    rangeIds: activity.ranges.map(({ id }: { id: string }) => id),
    goodIds: [],
  };
  for (const [rangeIndex, { offers }] of ranges.entries()) {
    if (offers) sale.goodIds.push(...(await addGoods(sale, rangeIndex, offers)));
  }
  return sale;
}

/** Creates a sale with one range, which is running. */
export const createRunningSale = (offers: Offer[]): Promise<Sale> => createSale([{ startsAt: getTime(0), offers }]);

/** Adds the offers to the catalogue and to a range, and returns the ids of their goods. Equal names share a product. */
export async function addGoods({ activityId, rangeIds }: Sale, rangeIndex: number, offers: Offer[]): Promise<string[]> {
  const getSkuId = ({ name, size }: Offer): string => `${activityId} ${name} ${size}`;
  const products = [...Map.groupBy(offers, ({ name }) => name)].map(([name, variants]) => ({
    id: `${activityId} ${name}`,
    name,
    skus: variants.map((offer) => ({
      id: getSkuId(offer),
      price: offer.catalogPrice ?? "50.00",
      stock: 1_000,
      specs: offer.size ? [{ name: "Size", value: offer.size }] : [],
    })),
  }));
  await executeMutation(operatorToken, "productsUpsert", { input: ["[ProductInput!]!", products] });

  const input = offers.map((offer) => ({
    skuId: getSkuId(offer),
    rangeId: rangeIds[rangeIndex],
    price: offer.price ?? "19.90",
    quantity: offer.quantity ?? 50,
    limitPerShopper: offer.limit ?? 1,
  }));
  const submitArgs: Record<string, [string, unknown]> = {
    activityId: ["ID!", activityId],
    input: ["[ApplicationInput!]!", input],
  };
  const submitted = await executeMutation(operatorToken, "applicationsSubmit", submitArgs, "applications { id }");
  const ids = submitted.applications.map(({ id }: { id: string }) => id);
  const selection = "applications { promotionGood { id } }";
  const approved = await executeMutation(operatorToken, "applicationsApprove", { ids: ["[ID!]!", ids] }, selection);
  return approved.applications.map(({ promotionGood }: any) => promotionGood.id);
}

/** Orders one unit, and returns the order's id. The service must name a `shopperId`. */
export async function placeOrder(
  token: string,
  promotionGoodId: string | undefined,
  shopperId?: string,
): Promise<string> {
  const input = { promotionGoodId, shopperId, idempotencyKey: crypto.randomUUID() };
  return (await executeMutation(token, "orderPlace", { input: ["OrderPlaceInput!", input] }, "order { id }")).order.id;
}

export const confirmOrder = (orderId: string): Promise<unknown> =>
  executeMutation(serviceToken, "orderConfirm", { id: ["ID!", orderId] });

export const cancelOrder = (orderId: string): Promise<unknown> =>
  executeMutation(serviceToken, "orderCancel", { id: ["ID!", orderId] });

/** A shopper's orders, newest first. */
export async function listOrders(shopperToken: string): Promise<{ id: string; status: string }[]> {
  return (await executeOperation(shopperToken, "{ orders { nodes { id status } } }")).nodes;
}

export const transitionLottery = (id: string, action: string): Promise<unknown> =>
  executeMutation(operatorToken, "lotteryTransition", { id: ["ID!", id], action: ["LotteryAction!", action] });

/** Starts a lottery that has the given prizes with equal odds, in which every draw wins. Disposal closes it. */
export async function startLottery(prizes: object[], settings: object = {}): Promise<AsyncDisposable> {
  const prizeInputs = prizes.map((prize) => ({ probability: String(1 / prizes.length), quantity: 2, ...prize }));
  const input = {
    name: "Lucky wheel",
    strategy: { name: `Prizes ${crypto.randomUUID()}`, mode: "OVERALL", prizes: prizeInputs },
    startsAt: getTime(0),
    endsAt: getTime(600),
    totalDraws: 100,
    drawsPerShopper: 5,
    ...settings,
  };
  const { lottery } = await executeMutation(
    operatorToken,
    "lotteryCreate",
    { input: ["LotteryInput!", input] },
    "lottery { id }",
  );
  await transitionLottery(lottery.id, "SUBMIT");
  await transitionLottery(lottery.id, "APPROVE");
  return { [Symbol.asyncDispose]: async () => void (await transitionLottery(lottery.id, "CLOSE")) };
}
