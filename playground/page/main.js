// GraphiQL, opened on the tabs that walk through a sale.

import { post, socketTo } from "./api.js";
import { LiveStock, noteNames, watchStock } from "./live-stock.js";
import { CarriedVariables, carryFrom, chooseComingDay } from "./variables.js";

const { createElement: h } = React;
const { createRoot } = /** @type {typeof import("react-dom/client")} */ (/** @type {unknown} */ (ReactDOM));

/** @type {import("@graphiql/toolkit").Fetcher} */
async function fetcher(request, { headers = {}, documentAST } = {}) {
  const operation = documentAST && GraphiQL.GraphQL.getOperationAST(documentAST, request.operationName);
  if (operation?.operation === "subscription") {
    const events = socketTo(request, headers);
    const [field] = operation.selectionSet.selections;
    return field?.kind === "Field" && field.name.value === "slotStock" ? watchStock(events) : events;
  }
  const answer = await post(request, headers);
  if (request.operationName !== "IntrospectionQuery") {
    noteNames(answer.data);
    carryFrom(answer.data);
  }
  return answer;
}

// Tabs and tokens last only as long as the page, since the next server may know neither their ids nor their secret.
const KEPT = ["graphiql:theme", "graphiql:queries", "graphiql:favorites"];

/** @type {import("@graphiql/toolkit").Storage} */
const storage = {
  length: KEPT.length,
  getItem: (key) => (KEPT.includes(key) ? localStorage.getItem(key) : null),
  setItem(key, value) {
    if (KEPT.includes(key)) localStorage.setItem(key, key === "graphiql:theme" ? value : withoutHeaders(value));
  },
  removeItem: (key) => localStorage.removeItem(key),
  clear: () => KEPT.forEach((key) => localStorage.removeItem(key)),
};

/** @param {string} history */
function withoutHeaders(history) {
  return JSON.stringify(JSON.parse(history), (key, value) => (key === "headers" ? undefined : value));
}

/** @type {{query: string, token: string | null}[]} */
const tour = await (await fetch("graphiql/tabs.json")).json();
const defaultTabs = tour.map(({ query, token }) => ({
  query,
  headers: token ? JSON.stringify({ Authorization: `Bearer ${token}` }, null, 2) : "",
}));

createRoot(/** @type {HTMLElement} */ (document.getElementById("playground"))).render(
  h(
    GraphiQL,
    // GraphiQL takes the first tab's headers from their own property only.
    { fetcher, storage, defaultTabs, headers: defaultTabs[0]?.headers, defaultEditorToolsVisibility: "variables" },
    h(GraphiQL.Footer, null, h(CarriedVariables), h(LiveStock)),
  ),
);
await chooseComingDay();
