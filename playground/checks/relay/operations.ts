// The input of relay-compiler. shop.ts imports the generated artifacts, so this file is never run.

import { graphql } from "relay-runtime";

export const boardQuery = graphql`
  query operationsBoardQuery($after: String) {
    board {
      id
      name
      ranges {
        id
        promotionGoods(first: 1, after: $after) @connection(key: "Board_promotionGoods") {
          edges { node { id name price remaining } }
          pageInfo { endCursor hasNextPage }
        }
      }
    }
  }
`;

export const buyMutation = graphql`
  mutation operationsBuyMutation($id: ID!) {
    orderPlace(input: { promotionGoodId: $id, idempotencyKey: "once" }) {
      order { id status promotionGood { id remaining } }
    }
  }
`;

export const stockSubscription = graphql`
  subscription operationsStockSubscription($rangeId: ID!) {
    slotStock(rangeId: $rangeId) { goods { id remaining } }
  }
`;
