import type { PaginatedQuery } from "../queries.ts";

export function LoadMoreButton({ pages, label }: { pages: PaginatedQuery<unknown>; label: string }) {
  if (!pages.hasNextPage) return null;
  return (
    <button class="secondary load-more" disabled={pages.query.isPlaceholderData} onClick={pages.loadMore}>
      {label}
    </button>
  );
}
