// GraphiQL ends a subscription when its tab is left. This panel keeps `slotStock` running instead,
// so that the stock can be seen to move while another tab buys.

import { objectsIn } from "./api.js";
import { createStore } from "./store.js";

const { createElement: h } = React;
const VALUES_SHOWN = 4;

/** @typedef {{title: string, remaining: Map<string, number[]>}} Panel */
const panel = createStore(/** @type {Panel | null} */ (null));
/** @type {Map<string, string>} */
const names = new Map();
/** @type {{unsubscribe(): void} | undefined} */
let running;

/**
 * Learns what the goods are called, since `slotStock` gives only their ids.
 * @param {unknown} data
 */
export function noteNames(data) {
  for (const { goodId, name } of objectsIn(data)) {
    if (goodId && name) names.set(goodId, name);
  }
}

/**
 * Passes `events` on to GraphiQL while it listens, and to the panel until that is closed.
 * @param {import("./api.js").Events} events
 * @returns {import("./api.js").Events}
 */
export function watchStock(events) {
  return {
    /** @param {import("./api.js").Observer | null} tab */
    subscribe(tab) {
      running?.unsubscribe();
      panel.update(() => ({ title: "Live stock", remaining: new Map() }));
      const end = () => {
        if (running === subscription) panel.update((shown) => shown && { ...shown, title: "Live stock (ended)" });
      };
      const subscription = events.subscribe({
        /** @param {{data: unknown}} answer */
        next(answer) {
          panel.update((shown) => shown && withNews(shown, answer.data));
          tab?.next(answer);
        },
        /** @param {unknown} error */
        error(error) {
          end();
          tab?.error(error);
        },
        complete() {
          end();
          tab?.complete();
        },
      });
      running = subscription;
      return { unsubscribe: () => (tab = null) };
    },
  };
}

/**
 * @param {Panel} shown
 * @param {unknown} data
 */
function withNews(shown, data) {
  const remaining = new Map(shown.remaining);
  for (const good of objectsIn(data).filter((object) => "id" in object && "remaining" in object)) {
    const earlier = remaining.get(good.id) ?? [];
    if (earlier.at(-1) !== good.remaining) remaining.set(good.id, [...earlier, good.remaining].slice(-VALUES_SHOWN));
  }
  return { ...shown, remaining };
}

function close() {
  running?.unsubscribe();
  panel.update(() => null);
}

export function LiveStock() {
  const shown = panel.useValue();
  if (!shown) return null;
  const rows = [...shown.remaining].map(([id, values]) =>
    h(
      "tr",
      { key: id },
      h("th", { scope: "row" }, names.get(id) ?? `Good ${id}`),
      h("td", null, ...values.slice(0, -1).map((value) => `${value} → `), h("strong", null, values.at(-1))),
    ),
  );
  return h(
    "section",
    { className: "live-stock", "aria-label": "Live stock", "aria-live": "polite" },
    h("header", null, h("strong", null, shown.title), h(GraphiQL.React.Button, { onClick: close }, "Close")),
    h("table", null, h("tbody", null, rows)),
  );
}
