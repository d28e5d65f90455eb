// Uses Apollo Client with a persisted query manifest, the documented auth link and multipart subscriptions.
// Usage: node apollo-trusted.ts URL TOKEN RANGE_ID GOOD_ID

import assert from "node:assert/strict";
import { ApolloClient, ApolloLink, CombinedGraphQLErrors, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { SetContextLink } from "@apollo/client/link/context";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { generatePersistedQueryIdsFromManifest } from "@apollo/persisted-query-lists";
import manifest from "./apollo-manifest.json" with { type: "json" };

setTimeout(() => assert.fail("timed out after 120 s"), 120_000).unref();

const [uri, shopperToken, rangeId, id] = process.argv.slice(2);
let token: string | undefined;

const authLink = new SetContextLink(({ headers }) => ({
  headers: { ...headers, authorization: token ? `Bearer ${token}` : "" },
}));
const fetchWithoutText: typeof fetch = (url, init) => {
  assert.equal(JSON.parse(String(init?.body)).query, undefined);
  return fetch(url, init);
};
const client = new ApolloClient({
  cache: new InMemoryCache(),
  link: ApolloLink.from([
    authLink,
    new PersistedQueryLink(generatePersistedQueryIdsFromManifest({ loadManifest: () => manifest })),
    new HttpLink({ uri, fetch: fetchWithoutText }),
  ]),
});

function getDocument(name: string) {
  return gql(manifest.operations.find((operation) => operation.name === name)?.body ?? "");
}

function hasErrorCode(code: string): (error: unknown) => boolean {
  return (error) => CombinedGraphQLErrors.is(error) && error.errors[0]?.extensions?.code === code;
}

const good = await client.query<any>({ query: getDocument("Good"), variables: { id } });
assert.equal(good.data.promotionGood.remaining, 5);
const buy = () => client.mutate<any>({ mutation: getDocument("Buy"), variables: { id } });
await assert.rejects(buy(), hasErrorCode("UNAUTHENTICATED"));

const [firstEvent, secondEvent] = [Promise.withResolvers<number>(), Promise.withResolvers<number>()];
const pendingEvents = [firstEvent, secondEvent];
const subscription = client.subscribe<any>({ query: getDocument("Stock"), variables: { rangeId } }).subscribe(
  ({ data, error }) => (error ? assert.fail(error) : pendingEvents.shift()?.resolve(data.slotStock.goods[0].remaining)),
);
assert.equal(await firstEvent.promise, 5);

token = shopperToken;
assert.equal((await buy()).data.orderPlace.order.status, "RESERVED");
assert.equal(await secondEvent.promise, 4);
subscription.unsubscribe();

const plainClient = new ApolloClient({ cache: new InMemoryCache(), link: authLink.concat(new HttpLink({ uri })) });
await assert.rejects(plainClient.query({ query: gql`{ shop { currency } }` }), hasErrorCode("FORBIDDEN"));
