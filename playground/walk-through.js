// Walks through the playground's tabs in a real browser, as a new user would: by pressing run in each.
// Usage: node walk-through.js URL [SCREENSHOT]. tests/api/playground.rs runs it against `doorbuster dev`.

import assert from "node:assert/strict";
import { launchBrowser } from "./checks/browser.js";
import { replaceFirstRange } from "./checks/replace-range.ts";

const [url, screenshot] = process.argv.slice(2);
assert(url, "usage: node walk-through.js URL [SCREENSHOT]");

await using browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
const runButton = page.locator(".graphiql-execute-button");
/** @type {string[]} */
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => message.type() === "error" && problems.push(message.text()));

try {
  await page.addInitScript(leaveStaleTabs);
  await page.goto(url);

  assert.equal((await run("Announce", "day")).activityCreate.activity.status, "RELEASED");
  assert.equal((await run("Apply", "activityId")).applicationsSubmit.applications[0].status, "PENDING");
  assert.equal((await run("Audit", "applicationId")).applicationsApprove.applications[0].status, "APPROVED");

  const [good] = (await run("Board")).board.ranges[0].promotionGoods.nodes;
  await open("Watch", "rangeId");
  await runButton.click();
  await stockShows(good.name, good.remaining);
  for (const bought of [1, 2]) {
    assert.equal((await run("Buy", "goodId")).orderPlace.order.status, "RESERVED");
    await stockShows(good.name, good.remaining - bought);
  }
  assert.equal((await run("Confirm", "orderId")).orderConfirm.order.status, "CONFIRMED");

  assert.equal((await run("Raffle")).board.ranges[0].raffle.status, "OPEN");
  assert.equal((await run("Enter", "raffleGoodId")).raffleEnter.entry.status, "ENTERED");

  assert.match((await run("Prizes")).lotteries.nodes[0].seedHash, /^[0-9a-f]{64}$/);
  assert.equal((await run("Draw", "lotteryId")).lotteryDraw.draw.number, 1);

  const kiosk = await run("Stores");
  assert.deepEqual(kiosk.sellable.nodes, [{ id: "headphones-black" }, { id: "muesli" }]);
  assert.deepEqual(kiosk.board.ranges[0].promotionGoods.nodes, [{ name: "Wireless headphones" }]);

  // The board now starts with an ended range, whose goods Buy must not use.
  const runningGoodId = await replaceFirstRange(url);
  assert.equal((await run("Board")).board.ranges[0].promotionGoods.nodes[0].status, "ENDED");
  await open("Buy");
  await page.getByRole("region", { name: "Variables" }).getByText(`"goodId": "${runningGoodId}"`).waitFor();
  assert.equal((await run("Buy")).orderPlace.order.status, "RESERVED");

  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /Bearer ey/, "a token was stored");
  assert.deepEqual(problems, []);
} finally {
  if (problems.length > 0) console.error(problems);
  if (screenshot) await page.screenshot({ path: screenshot });
}

/** What GraphiQL leaves behind when another server has used this address. */
function leaveStaleTabs() {
  const headers = '{"Authorization": "Bearer stale"}';
  const tab = { id: "1", title: "Old", query: "{ old }", variables: null, headers, operationName: null, response: null };
  localStorage.setItem("graphiql:tabState", JSON.stringify({ activeTabIndex: 0, tabs: [tab] }));
  localStorage.setItem("graphiql:headers", headers);
}

/**
 * Opens a tab, and waits until GraphiQL has read it and `variable` is filled in.
 * @param {string} title
 * @param {string} [variable]
 */
async function open(title, variable) {
  await page.locator(`.graphiql-tab-button[title="${title}"]`).click();
  await page.waitForFunction((name) => {
    const editor = /** @type {any} */ (document.querySelector(".graphiql-query-editor .CodeMirror"));
    return editor?.CodeMirror.operationName === name;
  }, title);
  if (variable) await page.getByRole("region", { name: "Variables" }).getByText(`"${variable}"`).waitFor();
}

/**
 * Opens a tab, presses run, and returns the data that the server answered.
 * @param {string} title
 * @param {string} [variable]
 */
async function run(title, variable) {
  await open(title, variable);
  const answered = page.waitForResponse((response) => response.request().postDataJSON()?.operationName === title);
  const [response] = await Promise.all([answered, runButton.click()]);
  const answer = await response.json();
  assert.doesNotMatch(JSON.stringify(answer), /"errors"|"userErrors":\[\{/);
  await page.getByRole("region", { name: "Result Window" }).getByText('"data"').waitFor();
  return answer.data;
}

/**
 * @param {string} name
 * @param {number} remaining
 */
async function stockShows(name, remaining) {
  const row = page.getByRole("region", { name: "Live stock" }).getByRole("row", { name });
  await row.locator("strong").getByText(String(remaining), { exact: true }).waitFor();
}
