// Requests to your shop's own back end, which ../mock-host.ts simulates.

import { postRequest, RetryableError } from "./http.ts";
import type { MutationPayload } from "./operations.ts";
import { getOrCreateStoredId } from "./stored-id.ts";

async function callHost<Body>(path: string, parameters: Record<string, string>): Promise<Body> {
  const { response, body } = await postRequest<Body>(`/host/${path}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new RetryableError({ response });
  return body;
}

/** Each browser tab has its own session, so that one person can try the sale as several shoppers. */
export async function getToken(): Promise<string> {
  const storedToken = sessionStorage.getItem("token");
  if (storedToken) return storedToken;
  const { token } = await callHost<{ token: string }>("token", { sessionId: getOrCreateStoredId("sessionId") });
  sessionStorage.setItem("token", token);
  return token;
}

/** Makes the next `getToken` fetch a new token for the same shopper. */
export function discardToken(): void {
  sessionStorage.removeItem("token");
}

/** Its error is not a `RetryableError`, because only the shopper may repeat a payment. */
export async function payOrder(orderId: string): Promise<MutationPayload> {
  try {
    return await callHost<MutationPayload>("pay", { orderId });
  } catch (cause) {
    throw new Error("The payment was not confirmed. Press Pay again: you will not be charged twice.", { cause });
  }
}
