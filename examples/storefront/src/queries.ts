// The query cache: retries, periodic refreshes and pagination.

import { keepPreviousData, QueryClient, useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { calculateRetryDelay, RetryableError } from "./http.ts";

/** How soon new goods, the next activity and changes of awards appear. Stock and orders use subscriptions instead. */
const REFRESH_INTERVAL_MS = 30_000;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // Retries are unlimited, so a page that is loaded during an outage recovers without a reload.
      retry: (_retryCount, error) => error instanceof RetryableError,
      retryDelay: calculateRetryDelay,
      refetchInterval: REFRESH_INTERVAL_MS,
    },
  },
});

/** Refetches the queries whose key starts with `keyPrefix`, in the background. */
export function refreshQueries(keyPrefix: "shopper" | "orders"): void {
  const filter = { queryKey: [keyPrefix] };
  // A request that is already in progress may have read the old state.
  void queryClient.cancelQueries(filter).then(() => queryClient.invalidateQueries(filter));
}

type Connection<Node> = { nodes: Node[]; pageInfo: { hasNextPage: boolean; endCursor: string | null } };

/** Loads the first page of a connection, and one more on each `loadMore`. A refresh refetches all loaded pages. */
export function usePaginatedQuery<Node>(
  queryKey: string[],
  fetchPage: (after: string | null) => Promise<Connection<Node> | undefined>,
  options: { refetchInterval?: false } = {},
) {
  const [pageCount, setPageCount] = useState(1);
  const query = useQuery({
    ...options,
    queryKey: [...queryKey, pageCount],
    placeholderData: keepPreviousData,
    async queryFn() {
      const nodes: Node[] = [];
      let cursor: string | null = null;
      for (let pageIndex = 0; pageIndex < pageCount; pageIndex++) {
        const page = await fetchPage(cursor);
        nodes.push(...(page?.nodes ?? []));
        if (!page?.pageInfo.hasNextPage) return { nodes, hasNextPage: false };
        cursor = page.pageInfo.endCursor;
      }
      return { nodes, hasNextPage: true };
    },
  });
  return {
    query,
    nodes: query.data?.nodes ?? [],
    hasNextPage: query.data?.hasNextPage ?? false,
    loadMore: () => setPageCount(pageCount + 1),
  };
}

export type PaginatedQuery<Node> = ReturnType<typeof usePaginatedQuery<Node>>;
