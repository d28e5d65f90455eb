// Routes are in the URL's fragment, as `#/orders?shopper=7`, so that they work under any path prefix and reach no log.

import { createStore } from "./store.js";

/** `navigationCount` changes when the user navigates, but not when a screen updates its own parameters. */
export const routeStore = createStore({ path: "/", parameters: /** @type {Values} */ ({}), navigationCount: 0 });

/** @type {(path: string, parameters?: Record<string, string | null | undefined>) => string} */
export function formatHref(path, parameters = {}) {
  const entries = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return entries.length > 0 ? `#${path}?${new URLSearchParams(entries)}` : `#${path}`;
}

/** @type {(path: string, parameters?: Values) => void} */
export function navigate(path, parameters) {
  location.hash = formatHref(path, parameters);
}

/**
 * Merges `changes` into the URL's parameters without adding a history entry.
 * @param {Values} changes
 */
export function updateParameters(changes) {
  const route = routeStore.get();
  const parameters = { ...route.parameters, ...changes };
  history.replaceState(null, "", formatHref(route.path, parameters));
  routeStore.set({ ...route, parameters });
}

/**
 * Splits a fragment such as `#/live?activity=7&token=…` or `#token=…`. The second form has no path.
 * @param {string} fragment
 */
export function parseFragment(fragment) {
  const [, path, query] = /^#?(\/[^?]*)?\??(.*)$/s.exec(fragment) ?? [];
  /** @type {Values} */
  const { token, ...parameters } = Object.fromEntries(new URLSearchParams(query));
  return { path, parameters, token };
}

/**
 * Follows the URL. A token in it is passed to `onToken` and removed from the address bar.
 * @param {(token: string | undefined) => void} onToken called at the start, and for each later sign-in link
 */
export function startRouter(onToken) {
  const readLocation = () => {
    const { path, parameters, token } = parseFragment(location.hash);
    const route = routeStore.get();
    // A bare sign-in link keeps the current screen and its forms.
    if (path || !token) routeStore.set({ path: path ?? "/", parameters, navigationCount: route.navigationCount + 1 });
    if (token) updateParameters({});
    return token;
  };
  addEventListener("hashchange", () => {
    const token = readLocation();
    if (token) onToken(token);
  });
  onToken(readLocation());
}
