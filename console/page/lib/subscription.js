// GraphQL subscriptions over a WebSocket, renewed after any failure.

import { useEffect, useState } from "preact/hooks";
import { sessionStore } from "./session.js";

const RETRY_DELAY_MS = 2000;
const PING_INTERVAL_MS = 10_000;

/**
 * Subscribes while the component is mounted, and returns whether the subscription is interrupted.
 * @param {string} document
 * @param {Variables | null} variables null for no subscription
 * @param {(data: Api.Subscription) => void} onData
 */
export function useSubscription(document, variables, onData) {
  const [isInterrupted, setIsInterrupted] = useState(false);
  const { user, isExpired } = sessionStore.useValue();

  useEffect(() => {
    setIsInterrupted(false);
    if (!variables || !user || isExpired) return undefined;
    let isCancelled = false;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let retryTimer;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let pongTimer;
    const client = graphqlWs.createClient({
      url: new URL("graphql", location.href).href.replace(/^http/, "ws"),
      connectionParams: { Authorization: `Bearer ${user.token}` },
      retryAttempts: 0,
      keepAlive: PING_INTERVAL_MS,
      // A connection that drops without a close frame is detected by its missing pong.
      on: {
        ping(isReceived) {
          if (!isReceived) pongTimer = setTimeout(() => client.terminate(), PING_INTERVAL_MS);
        },
        pong: (isReceived) => void (isReceived && clearTimeout(pongTimer)),
      },
    });
    const subscribe = async () => {
      try {
        for await (const { data, errors } of client.iterate({ query: document, variables })) {
          if (isCancelled) return;
          if (errors) throw errors;
          setIsInterrupted(false);
          onData(/** @type {Api.Subscription} */ (/** @type {unknown} */ (data)));
        }
      } catch {
        clearTimeout(pongTimer);
        if (isCancelled) return;
        setIsInterrupted(true);
        retryTimer = setTimeout(subscribe, RETRY_DELAY_MS);
      }
    };
    void subscribe();
    return () => {
      isCancelled = true;
      clearTimeout(retryTimer);
      clearTimeout(pongTimer);
      // Disposing of a client whose connection attempt fails rejects with that failure.
      Promise.resolve(client.dispose()).catch(() => {});
    };
  }, [document, JSON.stringify(variables), user, isExpired]);

  return isInterrupted;
}
