// Cursor pagination of the API's connections.

import { useState } from "preact/hooks";
import { executeQuery } from "./api.js";
import { useLoader } from "./query.js";

const MIN_FILTERED_ROW_COUNT = 25;
const MAX_SCANNED_PAGE_COUNT = 20;

/**
 * @template Row
 * @typedef {{nodes: Row[], pageInfo?: Api.PageInfo}} Connection
 */
/**
 * @template Row
 * @typedef {(after?: string | null) => Promise<Connection<Row>>} PageLoader
 */
/**
 * @template Row
 * @typedef {import("./query.js").QueryState<Connection<Row>> & {pageNumber: number, openNext?: () => void, openPrevious?: () => void}} Page
 */

/**
 * @template Row
 * @param {string} document takes the cursor as `$after`
 * @param {Variables} variables
 * @param {(data: Api.Query) => Connection<Row> | null | undefined} getConnection
 * @returns {PageLoader<Row>}
 */
export const createPageLoader = (document, variables, getConnection) => async (after) =>
  getConnection(await executeQuery(document, { ...variables, after })) ?? { nodes: [] };

/**
 * For a filter that the API lacks: reads pages until they yield enough rows, up to a bound. The cursor continues there.
 * @template Row
 * @param {PageLoader<Row>} loadPage
 * @param {(row: Row) => boolean} isMatch
 * @returns {PageLoader<Row>}
 */
export const filterPages = (loadPage, isMatch) => async (after) => {
  const nodes = [];
  let scannedPageCount = 0;
  for await (const page of iteratePages(loadPage, after)) {
    nodes.push(...page.nodes.filter(isMatch));
    scannedPageCount += 1;
    if (nodes.length >= MIN_FILTERED_ROW_COUNT || scannedPageCount === MAX_SCANNED_PAGE_COUNT)
      return { ...page, nodes };
  }
  return { nodes };
};

/**
 * @template Row
 * @param {PageLoader<Row>} loadPage
 * @param {string | null} [after]
 * @returns {AsyncGenerator<Connection<Row>>}
 */
export async function* iteratePages(loadPage, after) {
  do {
    const page = await loadPage(after);
    yield page;
    after = page.pageInfo?.hasNextPage ? page.pageInfo.endCursor : null;
  } while (after);
}

/**
 * The current page of a list. A change of `key` returns to the first page.
 * @template Row
 * @param {string} key
 * @param {PageLoader<Row>} loadPage
 * @param {number} [pollMs]
 * @returns {Page<Row>}
 */
export function usePageLoader(key, loadPage, pollMs) {
  const [position, setPosition] = useState({ key, cursors: /** @type {(string | null)[]} */ ([]) });
  const cursors = position.key === key ? position.cursors : [];
  const query = useLoader(key + cursors.at(-1), () => loadPage(cursors.at(-1)), pollMs);
  const pageInfo = query.data?.pageInfo;
  return {
    ...query,
    pageNumber: cursors.length + 1,
    openNext: pageInfo?.hasNextPage ? () => setPosition({ key, cursors: [...cursors, pageInfo.endCursor] }) : undefined,
    openPrevious: cursors.length > 0 ? () => setPosition({ key, cursors: cursors.slice(0, -1) }) : undefined,
  };
}

/**
 * @template Row
 * @param {string} document takes the cursor as `$after`
 * @param {Variables} variables
 * @param {(data: Api.Query) => Connection<Row> | null | undefined} getConnection
 * @param {number} [pollMs]
 */
export const usePage = (document, variables, getConnection, pollMs) =>
  usePageLoader(document + JSON.stringify(variables), createPageLoader(document, variables, getConnection), pollMs);
