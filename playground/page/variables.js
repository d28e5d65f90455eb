// Fills in each tab's variables, so that the tabs run one after the other without copying ids.
// A field aliased `somethingId` in an answer becomes the variable `$somethingId` of every tab.

import { objectsIn, post } from "./api.js";
import { createStore } from "./store.js";

const DAY = 24 * 60 * 60 * 1000;
const newKey = () => Math.random().toString(36).slice(2);

const known = createStore(/** @type {Record<string, string>} */ ({ idempotencyKey: newKey() }));

/** Whether `object` is, or contains, a good that can be ordered now. @param {unknown} object */
const hasGoodOnSale = (object) => objectsIn(object).some(({ status }) => status === "ON_SALE");

/** @param {unknown} data */
export function carryFrom(data) {
  // A board also lists ended and upcoming ranges, whose goods the Buy tab could not order.
  const objects = objectsIn(data);
  const ids = [...objects.filter(hasGoodOnSale), ...objects]
    .flatMap(Object.entries)
    .filter(([name, value]) => name.endsWith("Id") && typeof value === "string");
  // Reversed, so that the first of several wins.
  known.update((values) => ({ ...values, ...Object.fromEntries(ids.reverse()), idempotencyKey: newKey() }));
}

/** Proposes the first day without a sale, a week or more ahead. */
export async function chooseComingDay() {
  const now = Date.parse((await post({ query: "{ shop { now } }" })).data.shop.now);
  /** @param {number} days */
  const dayIn = (days) => new Date(now + days * DAY).toISOString().slice(0, 10);
  /** @param {string} day */
  const isTaken = async (day) =>
    Boolean((await post({ query: "query ($day: Date) { board(day: $day) { id } }", variables: { day } })).data?.board);

  let ahead = 7;
  while (ahead < 100 && (await isTaken(dayIn(ahead)))) ahead += 1;
  const day = dayIn(ahead);
  known.update((values) => ({ ...values, day, name: `Sale of ${day}`, applyDeadline: `${dayIn(ahead - 1)}T00:00:00Z` }));
}

/** What was last filled in, by tab. A value that differs from it is the user's, and stays. */
const filledIn = /** @type {Map<string, Record<string, string>>} */ (new Map());

export function CarriedVariables() {
  const values = known.useValue();
  const editors = GraphiQL.React.useEditorContext({ nonNull: true });
  const { tabs, activeTabIndex, queryEditor, variableEditor, updateActiveTabValues } = editors;
  const tabId = tabs[activeTabIndex]?.id;
  React.useEffect(() => {
    const variables = variableEditor && parseObject(variableEditor.getValue() || "{}");
    if (!tabId || !queryEditor || !variables) return;
    const earlier = filledIn.get(tabId) ?? {};
    const updates = [...queryEditor.getValue().matchAll(/\$(\w+)\s*:/g)]
      .map(([, name = ""]) => name)
      .filter((name) => Object.hasOwn(values, name) && variables[name] !== values[name])
      .filter((name) => variables[name] === undefined || variables[name] === earlier[name])
      .map((name) => [name, values[name]]);
    if (updates.length === 0) return;
    filledIn.set(tabId, { ...earlier, ...Object.fromEntries(updates) });
    const text = JSON.stringify({ ...variables, ...Object.fromEntries(updates) }, null, 2);
    variableEditor.setValue(text);
    updateActiveTabValues({ variables: text });
  }, [values, tabId, queryEditor, variableEditor, updateActiveTabValues]);
  return null;
}

/**
 * @param {string} json
 * @returns {Record<string, unknown> | null} null while the user is in the middle of an edit
 */
function parseObject(json) {
  try {
    const value = JSON.parse(json);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}
