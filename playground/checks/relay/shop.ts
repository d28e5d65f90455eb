// Reads, pages, buys and subscribes with Relay, by document id, in the configuration of docs/client-libraries.md.
// Usage: node shop.ts URL TOKEN PROJECT_DIRECTORY, where relay-compiler has compiled operations.ts.

import assert from "node:assert/strict";
import { createClient } from "graphql-sse";
import Relay from "relay-runtime";
import type { EnvironmentConfig, FetchFunction, GraphQLResponse, SubscribeFunction } from "relay-runtime";

setTimeout(() => assert.fail("timed out after 120 s"), 120_000).unref();

const [url = "", token, projectDirectory] = process.argv.slice(2);
const headers = { authorization: `Bearer ${token}` };
const [boardQuery, buyMutation, stockSubscription] = await Promise.all(
  ["BoardQuery", "BuyMutation", "StockSubscription"].map(
    async (name) => (await import(`${projectDirectory}/__generated__/operations${name}.graphql.ts`)).default,
  ),
);

const fetchOperation: FetchFunction = async (operation, variables) => {
  const body = JSON.stringify({ documentId: operation.id, query: operation.text, variables });
  const response = await fetch(url, { method: "POST", headers: { ...headers, "content-type": "application/json" }, body });
  return response.json();
};

const sseClient = createClient({ url, headers });
const subscribeToOperation: SubscribeFunction = (operation, variables) =>
  Relay.Observable.create<GraphQLResponse>((sink) => {
    const request = { documentId: operation.id, query: operation.text ?? "", variables };
    return sseClient.subscribe(request, { ...sink, next: (result) => sink.next(result as GraphQLResponse) });
  });

const getDataID: EnvironmentConfig["getDataID"] = (value, typeName) =>
  value.id == null ? undefined : `${typeName}:${value.id}`;

function createEnvironment(config: Partial<EnvironmentConfig>) {
  return new Relay.Environment({ ...config, network: Relay.Network.create(fetchOperation, subscribeToOperation) });
}

const environment = createEnvironment({ getDataID });

function fetchBoard(target: typeof environment, after: string | null = null): Promise<any> {
  return Relay.fetchQuery(target, boardQuery, { after }).toPromise();
}

function readCachedGoods(): { id: string; name: string; remaining: number }[] {
  const operation = Relay.createOperationDescriptor(boardQuery, { after: null });
  const { board } = environment.lookup(operation.fragment).data as any;
  return board.ranges[0].promotionGoods.edges.map((edge: any) => edge.node);
}

// Control: with the default data ids, the activity and the good are one record.
const { board: mergedBoard } = await fetchBoard(createEnvironment({}));
assert.equal(mergedBoard.name, mergedBoard.ranges[0].promotionGoods.edges[0].node.name);

const { board } = await fetchBoard(environment);
const [range] = board.ranges;
const good = range.promotionGoods.edges[0].node;
assert.deepEqual([range.id, good.id], [board.id, board.id]);
assert.notEqual(good.name, board.name);

await fetchBoard(environment, range.promotionGoods.pageInfo.endCursor);
assert.deepEqual(readCachedGoods().map(({ remaining }) => remaining), [5, 5]);

// Another environment learns of the order only from the subscription.
const subscriberEnvironment = createEnvironment({ getDataID });
await fetchBoard(subscriberEnvironment);
const stockChange = Promise.withResolvers<void>();
const subscription = Relay.requestSubscription<any>(subscriberEnvironment, {
  subscription: stockSubscription,
  variables: { rangeId: range.id },
  updater: (store, data) => {
    for (const { id, remaining } of data.slotStock.goods) {
      store.get(`PromotionGood:${id}`)?.setValue(remaining, "remaining");
    }
  },
  onNext: (data) => data.slotStock.goods[0].remaining === 4 && stockChange.resolve(),
  onError: stockChange.reject,
});

await new Promise((onCompleted, onError) => {
  Relay.commitMutation(environment, { mutation: buyMutation, variables: { id: good.id }, onCompleted, onError });
});
assert.deepEqual(readCachedGoods().map(({ remaining }) => remaining), [4, 5]);

await stockChange.promise;
subscription.dispose();
assert.equal(subscriberEnvironment.getStore().getSource().get(`PromotionGood:${good.id}`)?.remaining, 4);
