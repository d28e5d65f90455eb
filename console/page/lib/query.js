// Hooks that load and poll queries.

import { useEffect, useState } from "preact/hooks";
import { dataVersionStore, executeQuery } from "./api.js";
import { toApiError } from "./http.js";
import { sessionStore } from "./session.js";
import { getNow } from "./shop.js";

const RETRY_DELAY_MS = 3000;
/** A poll that takes longer than this marks its data as stale, without waiting for the request's timeout. */
const STALE_AFTER_MS = 8000;

/**
 * @template T
 * @typedef {object} QueryState
 * @property {T} [data] the latest result for the current variables; it is kept while a later request fails
 * @property {import("./http.js").ApiError} [error]
 * @property {number} [updatedAt] when `data` arrived, by the shop's clock
 * @property {boolean} [isStale] whether `data` could not be refreshed
 */

/**
 * Calls `load` when `key` changes, after every mutation, and every `pollMs` while the page is visible.
 * @template T
 * @param {string} key
 * @param {() => Promise<T>} load
 * @param {number} [pollMs]
 * @param {(data: T) => boolean} [isFinal] ends the polling
 * @returns {QueryState<T>}
 */
export function useLoader(key, load, pollMs, isFinal) {
  const [state, setState] = useState(/** @type {QueryState<T> & {key?: string}} */ ({}));
  const dataVersion = dataVersionStore.useValue();
  const { user, isExpired } = sessionStore.useValue();

  useEffect(() => {
    if (isExpired) return undefined;
    let isCancelled = false;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    /** @param {import("./http.js").ApiError} [error] */
    const markStale = (error) => setState((old) => ({ ...(old.key === key && old), key, error, isStale: true }));
    const poll = () => (document.hidden ? (timer = setTimeout(poll, 500)) : refresh());
    async function refresh() {
      if (pollMs) timer = setTimeout(markStale, STALE_AFTER_MS);
      let delayMs = pollMs;
      try {
        const data = await load();
        if (!isCancelled) setState({ key, data, updatedAt: getNow() });
        if (isFinal?.(data)) delayMs = undefined;
      } catch (cause) {
        const error = toApiError(cause);
        if (!isCancelled) markStale(error);
        if (error.isTransient) delayMs = RETRY_DELAY_MS;
      }
      clearTimeout(timer);
      if (delayMs && !isCancelled) timer = setTimeout(poll, delayMs);
    }
    void refresh();
    return () => {
      isCancelled = true;
      clearTimeout(timer);
    };
  }, [key, pollMs, dataVersion, user, isExpired]);

  return state.key === key ? state : {};
}

/** @type {(document: string, variables?: Variables, pollMs?: number) => QueryState<Api.Query>} */
export const useQuery = (document, variables = {}, pollMs) =>
  useLoader(document + JSON.stringify(variables), () => executeQuery(document, variables), pollMs);

/** The shop's clock; re-renders the component every second. */
export function useClock() {
  const [, setTickTime] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTickTime(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return getNow();
}
