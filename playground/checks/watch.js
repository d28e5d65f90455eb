// Follows a range's stock with graphql-ws, and prints what remains of its first good, a line for each message.
// Usage: node watch.js URL TOKEN RANGE_ID

import { setTimeout } from "node:timers/promises";
import { createClient } from "graphql-ws";

const [url = "", token, rangeId] = process.argv.slice(2);

const client = createClient({
  url,
  connectionParams: { Authorization: `Bearer ${token}` },
  retryAttempts: 300,
  retryWait: () => setTimeout(100),
  shouldRetry: () => true,
});

const query = "subscription ($rangeId: ID!) { slotStock(rangeId: $rangeId) { goods { remaining } } }";
for await (const { data, errors } of client.iterate({ query, variables: { rangeId } })) {
  console.log(JSON.stringify(errors ?? /** @type {any} */ (data).slotStock.goods[0].remaining));
}
