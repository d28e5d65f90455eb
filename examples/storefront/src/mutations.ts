// Mutations that are safe to retry, and the state of the buttons that send them.

import { useMutation } from "@tanstack/preact-query";
import { calculateRetryDelay, RetryableError } from "./http.ts";
import type { MutationPayload } from "./operations.ts";
import { refreshQueries } from "./queries.ts";
import { getOrCreateStoredId } from "./stored-id.ts";

const MAX_RETRIES = 4;

export type Action = () => Promise<MutationPayload>;

/** Runs a button's action, and calls it again after a `RetryableError`. Every action must therefore be idempotent. */
export function useAction(): { runAction(action: Action): void; isPending: boolean; errorMessage: string | undefined } {
  const { mutate, isPending, data, error } = useMutation({
    mutationFn: (action: Action) => action(),
    retry: (retryCount, cause: Error) => cause instanceof RetryableError && retryCount < MAX_RETRIES,
    retryDelay: calculateRetryDelay,
    // By default a mutation is queued while the device is offline, and could buy something hours later.
    networkMode: "always",
    // The refresh is not awaited: its failure must not be reported as a failure of a mutation that succeeded.
    onSettled: () => refreshQueries("shopper"),
  });
  return { runAction: mutate, isPending, errorMessage: error?.message ?? data?.userErrors[0]?.message };
}

/** Uses the same idempotency key for `scope` until a response arrives, across retries, presses and reloads. */
export async function sendWithIdempotencyKey<Result>(
  scope: string,
  sendMutation: (idempotencyKey: string) => Promise<Result>,
): Promise<Result> {
  const storageKey = `idempotencyKey:${scope}`;
  const result = await sendMutation(getOrCreateStoredId(storageKey));
  sessionStorage.removeItem(storageKey);
  return result;
}
