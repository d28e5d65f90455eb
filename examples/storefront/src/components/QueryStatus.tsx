import type { UseQueryResult } from "@tanstack/preact-query";

/** The loading or error state of a query that has no data yet. */
export function QueryStatus({ query }: { query: UseQueryResult }) {
  if (query.data !== undefined) return null;
  if (query.error) return <p role="alert">{query.error.message}</p>;
  return (
    <p class="note" role="status">
      {query.failureCount > 0 ? "The shop is not responding. Retrying…" : "Loading…"}
    </p>
  );
}
