// Every GraphQL operation of the page. `graphql-codegen` validates them against the schema and generates their types.

import { graphql } from "./generated/gql.ts";
import type * as Types from "./generated/graphql.ts";

export type Activity = NonNullable<Types.BoardQuery["board"]>;
export type Range = Activity["ranges"][number];
export type Good = NonNullable<Types.GoodsQuery["range"]>["promotionGoods"]["nodes"][number];
export type StockLevel = Types.StockSubscription["slotStock"]["goods"][number];
export type Order = Types.OrderFieldsFragment;
export type Award = Types.AwardFieldsFragment;
export type MutationPayload = { userErrors: { message: string }[] };

export const BOARD = graphql(`
  query Board($channel: String!) {
    shop { now currency timeZone }
    channels
    board(channel: $channel) {
      id
      name
      ranges {
        id
        name
        startsAt
        endsAt
        restrictedUntil
        shopperEligible
        raffle { status entriesOpenAt entriesCloseAt guarantee }
      }
    }
  }
`);

/** The server caches the public fields, and resolves only the shopper's own for each request. */
export const GOODS = graphql(`
  query Goods($rangeId: ID!, $after: String) {
    range(id: $rangeId) {
      promotionGoods(first: 20, after: $after) {
        nodes {
          id name imageUrl specs { name value } price originalPrice limitPerShopper status
          remaining reserved sold paused waitlistLength
          shopperAllowance waitlistPosition raffleEntryCount raffleEntry { id status rank }
        }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
`);

export const STOCK = graphql(`
  subscription Stock($rangeId: ID!, $goodIds: [ID!]) {
    slotStock(rangeId: $rangeId, promotionGoodIds: $goodIds) {
      goods { id remaining reserved sold paused waitlistLength }
    }
  }
`);

export const ORDER_FIELDS = graphql(`
  fragment OrderFields on Order {
    id status quantity total createdAt expiresAt
    promotionGood { id name specs { name value } }
  }
`);

export const ORDERS = graphql(`
  query Orders($after: String) {
    orders(first: 10, after: $after) {
      nodes { ...OrderFields }
      pageInfo { hasNextPage endCursor }
    }
  }
`);

export const ORDER_BY_ID = graphql(`
  query OrderById($orderId: ID!) {
    order(id: $orderId) { ...OrderFields }
  }
`);

export const MY_ORDERS = graphql(`
  subscription MyOrders {
    myOrders { ...OrderFields }
  }
`);

export const PLACE_ORDER = graphql(`
  mutation PlaceOrder($goodId: ID!, $idempotencyKey: String!) {
    orderPlace(input: { promotionGoodId: $goodId, idempotencyKey: $idempotencyKey }) {
      order { ...OrderFields }
      userErrors { message }
    }
  }
`);

export const CANCEL_ORDER = graphql(`
  mutation CancelOrder($orderId: ID!) {
    orderCancel(id: $orderId) {
      order { ...OrderFields }
      userErrors { message }
    }
  }
`);

export const JOIN_WAITLIST = graphql(`
  mutation JoinWaitlist($goodId: ID!) {
    payload: waitlistJoin(promotionGoodId: $goodId) { userErrors { message } }
  }
`);

export const LEAVE_WAITLIST = graphql(`
  mutation LeaveWaitlist($goodId: ID!) {
    payload: waitlistLeave(promotionGoodId: $goodId) { userErrors { message } }
  }
`);

export const ENTER_RAFFLE = graphql(`
  mutation EnterRaffle($goodId: ID!) {
    payload: raffleEnter(promotionGoodId: $goodId) { userErrors { message } }
  }
`);

export const WITHDRAW_FROM_RAFFLE = graphql(`
  mutation WithdrawFromRaffle($goodId: ID!) {
    payload: raffleWithdraw(promotionGoodId: $goodId) { userErrors { message } }
  }
`);

export const LOTTERY = graphql(`
  query Lottery {
    lotteries(status: RUNNING, first: 1) {
      nodes { id name shopperDrawsLeft strategy { prizes { name } } }
    }
  }
`);

export const AWARD_FIELDS = graphql(`
  fragment AwardFields on Award {
    id status code content heldUntil reference
    prize { name kind }
    address { name phone lines }
  }
`);

export const DRAW = graphql(`
  mutation Draw($lotteryId: ID!, $idempotencyKey: String!) {
    lotteryDraw(input: { lotteryId: $lotteryId, idempotencyKey: $idempotencyKey }) {
      draw { prize { name } }
      userErrors { message }
    }
  }
`);

export const AWARDS = graphql(`
  query Awards($after: String) {
    awards(first: 10, after: $after) {
      nodes { ...AwardFields }
      pageInfo { hasNextPage endCursor }
    }
  }
`);

export const SET_AWARD_ADDRESS = graphql(`
  mutation SetAwardAddress($awardId: ID!, $address: ShippingAddressInput!) {
    payload: awardAddressSet(id: $awardId, address: $address) { userErrors { message } }
  }
`);
