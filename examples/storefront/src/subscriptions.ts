// Subscriptions over one shared WebSocket, which are renewed whenever they end.

import { CloseCode, createClient } from "graphql-ws";
import { useEffect, useRef, useState } from "preact/hooks";
import type { TypedDocumentString } from "./generated/graphql.ts";
import { discardToken, getToken } from "./host-client.ts";
import { calculateRetryDelay, REQUEST_TIMEOUT_MS } from "./http.ts";

const PING_INTERVAL_MS = 20_000;

let isConnected = false;
let pongTimer: number | undefined;

const client = createClient({
  url: `${location.origin.replace("http", "ws")}/graphql`,
  connectionParams: async () => ({ Authorization: `Bearer ${await getToken()}` }),
  connectionAckWaitTimeout: REQUEST_TIMEOUT_MS,
  keepAlive: PING_INTERVAL_MS,
  // The library retries only lost connections, not subscriptions that end with an error. `subscribe` retries both.
  retryAttempts: 0,
  on: {
    connected() {
      isConnected = true;
    },
    closed(event) {
      isConnected = false;
      clearTimeout(pongTimer);
      if ((event as CloseEvent).code === CloseCode.Forbidden) discardToken();
    },
    // After a change of network the socket can stay open without delivering anything. A missing pong detects that.
    ping(isReceived) {
      if (!isReceived) pongTimer = window.setTimeout(() => client.terminate(), REQUEST_TIMEOUT_MS);
    },
    pong(isReceived) {
      if (isReceived) clearTimeout(pongTimer);
    },
  },
});

type Listeners<Data> = {
  onData(data: Data): void;
  /** Called when the subscription starts on a new connection or is renewed. Earlier messages may have been missed. */
  onRestart?(): void;
};

/** Returns the function that unsubscribes. */
function subscribe<Data>(
  payload: { query: string; variables: Record<string, unknown> },
  listeners: Required<Listeners<Data>> & { onInterrupt(): void },
): () => void {
  let retryCount = 0;
  let retryTimer: number | undefined;
  let isCancelled = false;
  let unsubscribe = startSubscription();
  const removeListener = client.on("connected", listeners.onRestart);

  function startSubscription(): () => void {
    return client.subscribe<Data>(payload, {
      next({ data }) {
        if (!data) return;
        retryCount = 0;
        listeners.onData(data);
      },
      error: scheduleRetry,
      complete: scheduleRetry,
    });
  }

  function scheduleRetry(): void {
    if (isCancelled) return;
    listeners.onInterrupt();
    retryTimer = window.setTimeout(() => {
      if (isConnected) listeners.onRestart();
      unsubscribe = startSubscription();
    }, calculateRetryDelay(retryCount++));
  }

  return () => {
    isCancelled = true;
    clearTimeout(retryTimer);
    removeListener();
    unsubscribe();
  };
}

/** Subscribes while the component is mounted. `isInterrupted` is true from a failure until the next message. */
export function useSubscription<Data, Variables extends Record<string, unknown>>(
  document: TypedDocumentString<Data, Variables>,
  variables: Variables,
  listeners: Listeners<Data>,
): { isInterrupted: boolean } {
  const [isInterrupted, setIsInterrupted] = useState(false);
  const latestListeners = useRef(listeners);
  latestListeners.current = listeners;
  // A string is compared by value, so equal variables do not restart the subscription.
  const variablesJson = JSON.stringify(variables);
  useEffect(
    () =>
      subscribe<Data>(
        { query: document.toString(), variables: JSON.parse(variablesJson) },
        {
          onData(data) {
            setIsInterrupted(false);
            latestListeners.current.onData(data);
          },
          onRestart: () => latestListeners.current.onRestart?.(),
          onInterrupt: () => setIsInterrupted(true),
        },
      ),
    [document, variablesJson],
  );
  return { isInterrupted };
}
