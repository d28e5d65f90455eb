// Tables. Long lists are paged by the server, so their size does not affect the page's.

import { h } from "preact";
import { Button } from "./button.js";
import { EmptyState, renderQuery } from "./states.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Children} render
 * @property {"number" | "actions" | "select" | "wide" | "time"} [kind] the class of its cells
 * @property {Children} [header] shown instead of `title`
 */

/**
 * @template Row
 * @typedef {{label: string, columns: (Column<Row> | false)[], emptyTitle: string, emptyText?: string}} TableOptions
 */

/**
 * @template {object} Row
 * @param {Row[]} rows
 * @param {TableOptions<Row>} options
 */
export function renderTable(rows, { label, columns: optionalColumns, emptyTitle, emptyText }) {
  if (rows.length === 0) return h(EmptyState, { title: emptyTitle, text: emptyText });
  const columns = optionalColumns.filter((column) => column !== false);
  const headerCells = columns.map(({ title, kind, header }) =>
    h(
      "th",
      { scope: "col", class: kind },
      header ?? h("span", { class: kind === "actions" ? "visually-hidden" : "" }, title),
    ),
  );
  const bodyRows = rows.map((row, index) =>
    h(
      "tr",
      { key: "id" in row ? String(row.id) : index },
      columns.map(({ title, kind, render }) => h("td", { class: kind, "data-title": title }, render(row))),
    ),
  );
  return h(
    "div",
    { class: "table-scroller", tabIndex: 0, role: "group", "aria-label": label },
    h("table", { "aria-label": label }, h("thead", null, h("tr", null, headerCells)), h("tbody", null, bodyRows)),
  );
}

/**
 * @template {object} Row
 * @param {import("../lib/pagination.js").Page<Row>} page
 * @param {TableOptions<Row>} options
 */
export function renderPagedTable(page, options) {
  const { pageNumber, openNext, openPrevious } = page;
  const pager = h(
    "nav",
    { class: "pager", "aria-label": `Pages of ${options.label}` },
    h("span", { class: "muted" }, `Page ${pageNumber}`),
    h(Button, { label: "Previous", onClick: openPrevious, isDisabled: !openPrevious }),
    h(Button, { label: "Next", onClick: openNext, isDisabled: !openNext }),
  );
  return [renderQuery(page, ({ nodes }) => renderTable(nodes, options)), (openNext || openPrevious) && pager];
}
