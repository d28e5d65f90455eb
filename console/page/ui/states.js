// The loading, empty, error and stale states of a query.

import { Fragment, h } from "preact";
import { invalidateQueries } from "../lib/api.js";
import { formatTime } from "../lib/format.js";
import { Button } from "./button.js";
import { Notice } from "./display.js";

/** @param {{title: string, text?: string, children?: Children}} props the children are suggested actions */
export const EmptyState = ({ title, text, children }) =>
  h("div", { class: "empty-state" }, h("strong", null, title), text && h("p", null, text), children);

export const LoadingState = () =>
  h(
    "div",
    { class: "skeleton", role: "progressbar", "aria-label": "Loading" },
    h("i", null),
    h("i", null),
    h("i", null),
  );

/** @param {{message: string}} props */
export const ErrorState = ({ message }) =>
  h(
    "div",
    { role: "alert" },
    h(
      EmptyState,
      { title: "Could not load the data", text: message },
      h(Button, { label: "Try again", onClick: invalidateQueries }),
    ),
  );

/**
 * Renders a query's data, with a warning if it is stale, or else the query's loading or error state.
 * @template T
 * @param {import("../lib/query.js").QueryState<T>} query
 * @param {(data: T) => Children} renderData
 */
export function renderQuery({ data, error, updatedAt, isStale }, renderData) {
  if (data === undefined) return error ? h(ErrorState, { message: error.message }) : h(LoadingState, null);
  const cause = error?.message ?? "The server is slow to respond.";
  const warning = isStale && `Stale data: last updated at ${formatTime(updatedAt ?? 0, true)}. ${cause}`;
  return h(Fragment, null, warning && h(Notice, { tone: "warning" }, warning), renderData(data));
}

/** @type {(noun: string, id: string) => Children} */
export const renderNotFound = (noun, id) =>
  h(EmptyState, { title: `No such ${noun}`, text: `No ${noun} that you may read has the id “${id}”.` });
