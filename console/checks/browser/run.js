// Takes an operator and a seller from an empty shop to a finished sale, in Chromium. Each step builds on the last.
// Usage: node checks/browser/run.js DOORBUSTER_EXECUTABLE. tests/api/console.rs runs it on an empty database.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { launchBrowser } from "../../../playground/checks/browser.js";
import * as prizes from "./prizes.js";
import * as sale from "./sale.js";
import { Server } from "./server.js";
import * as setup from "./setup.js";
import { Tab } from "./tab.js";

const [executable] = process.argv.slice(2);
assert(executable, "usage: node checks/browser/run.js DOORBUSTER_EXECUTABLE");

// A webhook receiver that always fails, so that the System screen has a backlog.
const receiver = createServer((_request, response) => response.writeHead(500, { connection: "close" }).end());
await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (receiver.address());
process.env.DOORBUSTER_WEBHOOK_URL = `http://127.0.0.1:${port}/`;
process.env.DOORBUSTER_WEBHOOK_SECRET = `whsec_${btoa("a webhook secret for the console")}`;
process.env.RUST_LOG = "error";

await using server = new Server(executable);
await using browser = await launchBrowser();
const tabs = { operator: await Tab.open(browser), seller: await Tab.open(browser) };

const steps = [
  setup.signInToEmptyShop,
  setup.importCatalog,
  setup.createActivity,
  setup.submitApplications,
  setup.reviewApplications,
  setup.explainAvailability,
  prizes.runLottery,
  prizes.enterRaffle,
  sale.startSale,
  sale.useControls,
  sale.recoverFromOutage,
  sale.manageOrders,
  prizes.showRaffleResults,
  sale.finishSale,
  sale.inspectSystem,
];

try {
  for (const step of steps) {
    await step({ server, ...tabs });
    assert.deepEqual([...tabs.operator.errors, ...tabs.seller.errors], []);
    console.log(`ok ${step.name}`);
  }
} catch (error) {
  for (const [role, { page, errors }] of Object.entries(tabs)) {
    console.error(
      `The ${role}'s tab at ${page.url()}:`,
      errors,
      (await page.locator("body").innerText()).slice(0, 3000),
    );
  }
  throw error;
}
