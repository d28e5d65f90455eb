// The signed-in user. The token is kept in sessionStorage, so each tab has its own user and closing it signs out.

import { ApiError, gql, postOperation, toApiError } from "./http.js";
import { configureShop } from "./shop.js";
import { createStore } from "./store.js";

const STORAGE_KEY = "doorbuster:token";
const RETRY_DELAY_MS = 3000;

const VIEWER = gql`
  query Viewer {
    viewer {
      subject
      roles
      sellerId
    }
    shop {
      now
      timeZone
      currency
      rehearsal
    }
  }
`;

/** @typedef {{token: string, subject: string, role: "operator" | "seller", sellerId: string | null}} User */
/** @typedef {{user?: User, isExpired?: boolean, isSigningIn?: boolean, error?: ApiError}} Session */

export const sessionStore = createStore(/** @type {Session} */ ({ isSigningIn: true }));

/** @type {ReturnType<typeof setTimeout> | undefined} */
let retryTimer;

export const isOperator = () => sessionStore.get().user?.role === "operator";

/**
 * Asks the server who `token` stands for. The role only selects the screens: the API enforces every permission.
 * @param {string} token
 */
export async function signIn(token) {
  clearTimeout(retryTimer);
  if (!/^[\w.~+/=-]+$/.test(token)) {
    throw new ApiError("UNAUTHENTICATED", "This is neither a token nor a sign-in link. Copy it again, in full.");
  }
  const { viewer, shop } = /** @type {Api.Query} */ (await postOperation(token, VIEWER, {}));
  const role = viewer?.roles.includes("OPERATOR") ? "operator" : viewer?.roles.includes("SELLER") ? "seller" : null;
  if (!viewer || !role) {
    const roles = viewer?.roles.join(", ").toLowerCase() ?? "none";
    throw new ApiError("FORBIDDEN", `The console needs the role operator or seller. This token's role is ${roles}.`);
  }
  configureShop(shop);
  sessionStorage.setItem(STORAGE_KEY, token);
  sessionStore.set({
    user: { token, subject: viewer.subject, role, sellerId: role === "seller" ? viewer.sellerId : null },
  });
}

/**
 * Signs in with a link's token, or else the stored one. Retries while the server is unreachable.
 * @param {string | undefined} linkToken
 */
export async function restoreSession(linkToken) {
  const token = linkToken ?? sessionStorage.getItem(STORAGE_KEY);
  if (!token) return sessionStore.set({});
  try {
    await signIn(token);
  } catch (cause) {
    const error = toApiError(cause);
    const { user } = sessionStore.get();
    sessionStore.set({ user, isExpired: Boolean(user), error });
    if (error.isTransient) retryTimer = setTimeout(() => restoreSession(token), RETRY_DELAY_MS);
  }
}

export function signOut() {
  clearTimeout(retryTimer);
  sessionStorage.removeItem(STORAGE_KEY);
  sessionStore.set({});
}

/**
 * Runs `request` with the current token. If the server rejects the token, the user is asked for a new one.
 * @template T
 * @param {(token: string) => Promise<T>} request
 */
export async function withToken(request) {
  const { user } = sessionStore.get();
  try {
    return await request(user?.token ?? "");
  } catch (error) {
    if (toApiError(error).code !== "UNAUTHENTICATED") throw error;
    const session = sessionStore.get();
    if (user && session.user === user && !session.isExpired) sessionStore.set({ user, isExpired: true });
    throw new ApiError("UNAUTHENTICATED", "The session expired, and the request was not processed. Try again.");
  }
}
