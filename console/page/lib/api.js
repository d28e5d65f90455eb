// Queries, mutations and uploads of the signed-in user.

import { ApiError, post, postOperation, toApiError } from "./http.js";
import { withToken } from "./session.js";
import { createStore } from "./store.js";

const MUTATION_TIMEOUT_MS = 90_000;
const UPLOAD_TIMEOUT_MS = 300_000;

/** Every mounted query is fetched again when this changes. */
export const dataVersionStore = createStore(0);

export const invalidateQueries = () => dataVersionStore.set(dataVersionStore.get() + 1);

/** @type {(document: string, variables?: Variables) => Promise<Api.Query>} */
export const executeQuery = (document, variables = {}) =>
  withToken((token) => postOperation(token, document, variables));

/**
 * Throws an `ApiError` if the payload has user errors.
 * @type {(document: string, variables: Variables) => Promise<Api.Mutation>}
 */
export async function executeMutation(document, variables) {
  try {
    const data = await withToken((token) => postOperation(token, document, variables, MUTATION_TIMEOUT_MS));
    const userErrors = Object.values(data).flatMap((payload) => payload.userErrors ?? []);
    if (userErrors.length > 0) throw new ApiError(userErrors[0].code, userErrors[0].message, userErrors);
    return data;
  } catch (cause) {
    const { code, message } = toApiError(cause);
    if (code !== "NETWORK") throw cause;
    throw new ApiError(code, `${message} The change may have been applied: check before you repeat it.`);
  } finally {
    invalidateQueries();
  }
}

/**
 * Starts an import, and returns its id.
 * @type {(file: File, parameters: URLSearchParams) => Promise<string>}
 */
export async function uploadFile(file, parameters) {
  const request = { body: file, contentType: "application/octet-stream", timeoutMs: UPLOAD_TIMEOUT_MS };
  return (await withToken((token) => post(`imports?${parameters}`, token, request))).id;
}

/**
 * Downloads a signed link that the API returned. Only its last two segments are used, so the download goes to the
 * server that serves this page, even if that server does not know its public address.
 * @param {string | null} url
 */
export function downloadFile(url) {
  const href = (url ?? "").split("/").slice(-2).join("/");
  Object.assign(document.createElement("a"), { href, download: "" }).click();
}

/** Unlike `crypto.randomUUID`, this also works on a page that is served without TLS. */
export const createIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
