// The two transports, and a walk over what they answer.

/** @typedef {import("@graphiql/toolkit").FetcherParams} Request */
/** @typedef {{next(answer: any): void, error(error: unknown): void, complete(): void}} Observer */
/** @typedef {{subscribe(observer: any): {unsubscribe(): void}}} Events */

// Relative, so that the page also works under a proxy's path prefix.
const endpoint = new URL("graphql", location.href).href;

/**
 * @param {Request} request
 * @param {Record<string, string>} [headers]
 */
export async function post(request, headers = {}) {
  const response = await fetch(endpoint, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(request),
  });
  return response.json();
}

/**
 * A subscription on a socket of its own, which closes when the subscription ends.
 * @param {Request} request
 * @param {Record<string, string>} headers
 * @returns {Events}
 */
export function socketTo(request, headers) {
  const client = graphqlWs.createClient({ url: endpoint.replace(/^http/, "ws"), connectionParams: headers });
  return {
    /** @param {Observer} observer */
    subscribe: (observer) => ({
      unsubscribe: client.subscribe(request, {
        ...observer,
        error: (error) => observer.error(error instanceof Event ? new Error("The connection closed.") : error),
      }),
    }),
  };
}

/**
 * Every object in an answer, in the order in which it reads.
 * @param {unknown} value
 * @returns {Record<string, any>[]}
 */
export function objectsIn(value) {
  if (typeof value !== "object" || value === null) return [];
  const inner = Object.values(value).flatMap(objectsIn);
  return Array.isArray(value) ? inner : [value, ...inner];
}
