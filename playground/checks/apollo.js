// Shops with Apollo Client and automatic persisted queries. Usage: node apollo.js URL TOKEN GOOD_ID

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { ApolloClient, CombinedGraphQLErrors, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";

const [uri, token, id] = process.argv.slice(2);

/** @type {string[]} */
const sent = [];
/** @type {typeof fetch} */
const recordingFetch = (url, init) => {
  const hasText = new URL(String(url)).searchParams.has("query") || "query" in JSON.parse(String(init?.body ?? "{}"));
  sent.push(`${init?.method} ${hasText ? "text" : "hash"}`);
  return fetch(url, init);
};

const client = new ApolloClient({
  cache: new InMemoryCache(),
  link: new PersistedQueryLink({
    sha256: (text) => hash("sha256", text),
    useGETForHashedQueries: true,
  }).concat(new HttpLink({ uri, fetch: recordingFetch, headers: { authorization: `Bearer ${token}` } })),
});

const GOOD = gql`query Good($id: ID!) { promotionGood(id: $id) { id remaining } }`;
const BUY = gql`
  mutation Buy($id: ID!) {
    orderPlace(input: { promotionGoodId: $id, idempotencyKey: "once" }) {
      order { id status promotionGood { id remaining } }
    }
  }
`;
/** @type {(fetchPolicy: "network-only" | "cache-only") => Promise<any>} */
const read = (fetchPolicy) => client.query({ query: GOOD, variables: { id }, fetchPolicy });
/** @type {() => Promise<any>} */
const buy = () => client.mutate({ mutation: BUY, variables: { id } });

assert.equal((await read("network-only")).data.promotionGood.remaining, 5);
assert.equal((await read("network-only")).data.promotionGood.remaining, 5);
assert.deepEqual(sent.splice(0), ["GET hash", "POST text", "GET hash"]);

const { order } = (await buy()).data.orderPlace;
assert.equal(order.status, "RESERVED");
assert.equal((await buy()).data.orderPlace.order.id, order.id);
assert.deepEqual(sent.splice(0), ["POST hash", "POST text", "POST hash"]);
assert.equal((await read("cache-only")).data.promotionGood.remaining, 4, "the order did not update the cached good");

await assert.rejects(
  client.query({ query: gql`{ sellers { nodes { id } } }` }),
  (error) => CombinedGraphQLErrors.is(error) && error.errors[0]?.extensions?.code === "FORBIDDEN",
);
