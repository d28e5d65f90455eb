// Follows a range's stock with four client libraries, and prints each state that all of them have reached.
// Exits if a subscription ends. Usage: node subscribers.ts URL RANGE_ID

import { setTimeout } from "node:timers/promises";
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { createClient as createSseClient } from "graphql-sse";
import { createClient as createWebSocketClient } from "graphql-ws";
import { SubscriptionClient } from "subscriptions-transport-ws";

type StockResult = { data?: any; errors?: unknown; error?: unknown };

const CLIENT_COUNT = 4;
const [url = "", rangeId] = process.argv.slice(2);
const webSocketUrl = url.replace("http", "ws");
const query = "subscription ($rangeId: ID!) { slotStock(rangeId: $rangeId) { goods { remaining } } }";
const request = { query, variables: { rangeId } };
const states = new Map<string, string>();

function setState(clientName: string, state: string): void {
  states.set(clientName, state);
  if ([...states.values()].filter((other) => other === state).length === CLIENT_COUNT) {
    console.log(`every client: ${state}`);
  }
}

function createObserver(clientName: string) {
  const exitWithError = (cause: unknown): never => {
    console.error(clientName, cause);
    process.exit(1);
  };
  return {
    next: ({ data, errors, error }: StockResult) =>
      data ? setState(clientName, `remaining ${data.slotStock.goods[0].remaining}`) : exitWithError(errors ?? error),
    error: exitWithError,
    complete: () => exitWithError("completed"),
  };
}

// graphql-ws has its default retry options.
createWebSocketClient({
  url: webSocketUrl,
  on: { closed: () => setState("graphql-ws", "retrying") },
}).subscribe(request, createObserver("graphql-ws"));

const legacyClient = new SubscriptionClient(webSocketUrl, { reconnect: true }, WebSocket);
legacyClient.onDisconnected(() => setState("subscriptions-transport-ws", "retrying"));
legacyClient.request(request).subscribe(createObserver("subscriptions-transport-ws"));

createSseClient({
  url,
  retryAttempts: Infinity,
  retry: () => {
    setState("graphql-sse", "retrying");
    return setTimeout(500);
  },
}).subscribe(request, createObserver("graphql-sse"));

const retryLink = new RetryLink({
  attempts: { max: Infinity },
  delay: () => {
    setState("apollo", "retrying");
    return 500;
  },
});
new ApolloClient({ cache: new InMemoryCache(), link: retryLink.concat(new HttpLink({ uri: url })) })
  .subscribe({ ...request, query: gql(query) })
  .subscribe(createObserver("apollo"));

console.log("started");
