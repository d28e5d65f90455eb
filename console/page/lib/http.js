// HTTP requests to the API, with every failure converted to an `ApiError`.

const QUERY_TIMEOUT_MS = 35_000;

/** @typedef {{message: string, field?: string[] | null}} FieldError */

export class ApiError extends Error {
  /**
   * @param {string} code an error code of the API, or `NETWORK`
   * @param {string} message
   * @param {FieldError[]} [userErrors]
   */
  constructor(code, message, userErrors = []) {
    super(message);
    this.code = code;
    this.userErrors = userErrors;
  }

  get isTransient() {
    return ["NETWORK", "UNAVAILABLE", "RATE_LIMITED"].includes(this.code);
  }
}

/**
 * Posts to a path relative to the page, and returns the parsed response.
 * @param {string} path
 * @param {string} token
 * @param {{body: BodyInit, contentType: string, timeoutMs: number}} request
 * @returns {Promise<any>}
 */
export async function post(path, token, { body, contentType, timeoutMs }) {
  const headers = { authorization: `Bearer ${token}`, "content-type": contentType };
  const response = await fetch(path, { method: "POST", headers, body, signal: AbortSignal.timeout(timeoutMs) }).catch(
    () => Promise.reject(new ApiError("NETWORK", "The server did not respond.")),
  );
  const result = await response.json().catch(() => null);
  const error = result?.errors?.[0];
  if (error) throw new ApiError(error.extensions?.code ?? "INTERNAL", error.message);
  if (result && response.ok) return result;
  throw new ApiError("NETWORK", `The server's response is not a result (HTTP status ${response.status}).`);
}

/** @type {(token: string, query: string, variables: Variables, timeoutMs?: number) => Promise<any>} */
export async function postOperation(token, query, variables, timeoutMs = QUERY_TIMEOUT_MS) {
  const body = JSON.stringify({ query, variables });
  return (await post("graphql", token, { body, contentType: "application/json", timeoutMs })).data;
}

/** Marks a GraphQL document, which checks/documents.test.js validates against the schema. A placeholder is a fragment. */
export const gql = String.raw;

/** @type {(error: unknown) => ApiError} */
export function toApiError(error) {
  if (error instanceof ApiError) return error;
  return new ApiError("INVALID", error instanceof Error ? error.message : String(error));
}
