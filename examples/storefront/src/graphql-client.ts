// Queries and mutations over HTTP. `queries.ts` and `mutations.ts` add the retries.

import type { TypedDocumentString } from "./generated/graphql.ts";
import { discardToken, getToken } from "./host-client.ts";
import { postRequest, RetryableError } from "./http.ts";

type ResponseBody<Data> = { data?: Data; errors?: { message: string; extensions?: { code?: string } }[] };

const RETRYABLE_CODES = ["UNAVAILABLE", "RATE_LIMITED", "UNAUTHENTICATED", "INTERNAL"];

export async function executeOperation<Data, Variables>(
  document: TypedDocumentString<Data, Variables>,
  variables: Variables,
): Promise<Data> {
  const { response, body } = await postRequest<ResponseBody<Data>>("/graphql", {
    headers: { "content-type": "application/json", authorization: `Bearer ${await getToken()}` },
    body: JSON.stringify({ query: document, variables }),
  });
  const [error] = body.errors ?? [];
  if (!error && body.data) return body.data;

  const code = error?.extensions?.code;
  if (code === "UNAUTHENTICATED") discardToken();
  if (error && code && !RETRYABLE_CODES.includes(code)) throw new Error(error.message);
  throw new RetryableError({ response, cause: error });
}
