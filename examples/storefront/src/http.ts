// HTTP requests with a timeout, and the classification of their failures.

export const REQUEST_TIMEOUT_MS = 10_000;

/** A failure that may succeed on a retry. A write that fails this way may or may not have been committed. */
export class RetryableError extends Error {
  /** The minimum delay before the retry, from the `Retry-After` header. */
  readonly retryAfterMs: number;

  constructor(options: ErrorOptions & { response?: Response } = {}) {
    super("The shop is not responding. Try again in a moment.", options);
    this.retryAfterMs = 1_000 * (Number(options.response?.headers.get("retry-after")) || 0);
  }
}

/** Throws a `RetryableError` on a network error, a timeout, or a body that is not JSON, such as a proxy's error page. */
export async function postRequest<Body>(
  url: string,
  init: RequestInit = {},
): Promise<{ response: Response; body: Body }> {
  try {
    const response = await fetch(url, { ...init, method: "POST", signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    return { response, body: await response.json() };
  } catch (cause) {
    throw new RetryableError({ cause });
  }
}

/** Exponential backoff. The jitter spreads out the retries of clients that failed at the same time. */
export function calculateRetryDelay(retryCount: number, error?: unknown): number {
  const minimumMs = error instanceof RetryableError ? error.retryAfterMs : 0;
  return Math.max(minimumMs, Math.min(500 * 2 ** retryCount, 8_000)) * (1 + Math.random());
}
