import assert from "node:assert/strict";

/** Ends the first range of the demo's sale, adds a running one with one good, and returns that good's id. */
export async function replaceFirstRange(playgroundUrl: string): Promise<string> {
  const [{ token: operatorToken }] = await (await fetch(new URL("/graphiql/tabs.json", playgroundUrl))).json();

  async function executeOperation(query: string): Promise<any> {
    const response = await fetch(new URL("/graphql", playgroundUrl), {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${operatorToken}` },
      body: JSON.stringify({ query }),
    });
    const text = await response.text();
    assert.doesNotMatch(text, /"errors"|"userErrors":\[\{/);
    return JSON.parse(text).data;
  }
  const executeMutation = async (field: string, selection = ""): Promise<any> =>
    (await executeOperation(`mutation { payload: ${field} { ${selection} userErrors { message } } }`)).payload;

  const { shop, board } = await executeOperation("{ shop { now } board { id ranges { id } } }");
  const startsAt = `${shop.now.slice(0, "2031-11-11T12:00".length)}:00Z`;
  const { range } = await executeMutation(
    `rangeAdd(activityId: "${board.id}", input: { startsAt: "${startsAt}" })`,
    "range { id }",
  );
  const offer = `{ skuId: "kettle-black", rangeId: "${range.id}", price: "24.00", quantity: 5 }`;
  const submitted = await executeMutation(
    `applicationsSubmit(activityId: "${board.id}", input: [${offer}])`,
    "applications { id }",
  );
  const approved = await executeMutation(
    `applicationsApprove(ids: ["${submitted.applications[0].id}"])`,
    "applications { promotionGood { id } }",
  );
  await executeMutation(`rangeReschedule(id: "${board.ranges[0].id}", endNow: true)`);
  return approved.applications[0].promotionGood.id;
}
