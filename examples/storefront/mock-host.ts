// A mock of your shop's back end, which signs shoppers in and takes their payments.
// It authenticates nobody and charges nothing, so it is only for demos.

import { SignJWT } from "jose";
import type { Connect, Plugin } from "vite";

/** Shorter than the page's timeout, so that the page receives the error response. */
const CONFIRM_TIMEOUT_MS = 8_000;

const CONFIRM_ORDER = `mutation ($orderId: ID!, $paymentReference: String!) {
  orderConfirm(id: $orderId, paymentReference: $paymentReference) { userErrors { code message } }
}`;

export function createMockHost(doorbusterUrl: string, jwtSecret: string): Plugin {
  const signToken = (sub: string, role: string): Promise<string> =>
    new SignJWT({ sub, role })
      .setProtectedHeader({ alg: "HS256" })
      .setExpirationTime("1h")
      .sign(Buffer.from(jwtSecret));

  /** A real host reads the shopper's id from its session cookie. */
  async function issueToken(parameters: URLSearchParams): Promise<object> {
    return { token: await signToken(`guest-${parameters.get("sessionId")}`, "shopper") };
  }

  /** A real host first checks that the order is the caller's, charges them, and refunds the charge on a user error. */
  async function confirmPayment(parameters: URLSearchParams): Promise<object> {
    const orderId = parameters.get("orderId");
    const response = await fetch(new URL("/graphql", doorbusterUrl), {
      method: "POST",
      headers: {
        "content-type": "application/json",
        authorization: `Bearer ${await signToken("storefront", "service")}`,
      },
      // A retry has the same paymentReference, so it is not taken for a second payment.
      body: JSON.stringify({ query: CONFIRM_ORDER, variables: { orderId, paymentReference: `demo-${orderId}` } }),
      signal: AbortSignal.timeout(CONFIRM_TIMEOUT_MS),
    });
    const { data, errors } = await response.json();
    if (errors) throw new Error(errors[0].message);
    return data.orderConfirm;
  }

  return {
    name: "mock-host",
    configureServer({ middlewares }) {
      middlewares.use("/host/token", createPostHandler(issueToken));
      middlewares.use("/host/pay", createPostHandler(confirmPayment));
    },
  };
}

function createPostHandler(
  handleRequest: (parameters: URLSearchParams) => Promise<object>,
): Connect.NextHandleFunction {
  return async (request, response, next) => {
    if (request.method !== "POST") return next();
    try {
      const body = await handleRequest(new URLSearchParams(request.url?.split("?")[1]));
      response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    } catch (error) {
      // `next(error)` would show Vite's error overlay in every open tab.
      console.error(`POST ${request.originalUrl} failed: ${error}`);
      response.writeHead(502).end();
    }
  };
}
