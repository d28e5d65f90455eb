// The steps during and after the sale, on November 12.

import assert from "node:assert/strict";
import { MARKUP_NAME, openSignInLinks } from "./setup.js";

/** @typedef {import("./tab.js").Fixture} Fixture */
/** @typedef {import("./server.js").Server} Server */

const KETTLE = "Cast iron kettle";

/** @type {(server: Server, skuId: string) => Promise<string>} */
export async function findGoodId(server, skuId) {
  return (await server.execute("service", "query($skuId: ID!) { sku(id: $skuId) { promotionGood { id } } }", { skuId }))
    .promotionGood.id;
}

/**
 * Orders a kettle, and returns the order's unit price, or the rejection's code.
 * @type {(server: Server, shopperId: string, options?: {isPaid?: boolean}) => Promise<string>}
 */
async function orderKettle(server, shopperId, { isPaid } = {}) {
  const input = { promotionGoodId: (kettleId ??= await findGoodId(server, "kettle")), shopperId, idempotencyKey: "1" };
  const place =
    "mutation($input: OrderPlaceInput!) { orderPlace(input: $input) { order { id unitPrice } userErrors { code } } }";
  const { order, userErrors } = await server.execute("service", place, { input });
  if (isPaid)
    await server.execute("service", "mutation($id: ID!) { orderConfirm(id: $id) { order { id } } }", { id: order.id });
  return order?.unitPrice ?? userErrors[0].code;
}

/** @type {string | undefined} */
let kettleId;

/** @param {Fixture} fixture */
export async function startSale(fixture) {
  const { server, operator } = fixture;
  await server.start("2031-11-12T10:05:00+08:00");
  await openSignInLinks(fixture);
  await operator.fill({ Range: "Main (Nov 12, 10:00 – 18:00)" });
  await operator.findRow(KETTLE, "3 left", "On sale");
  assert.equal(await operator.page.locator("tbody tr").count(), 25);
  await operator.click("Next");
  await operator.findRow("Socks bulk-30");
  await operator.click("Previous");

  assert.equal(await orderKettle(server, "payer", { isPaid: true }), "50.00");
  await orderKettle(server, "holder-1");
  await orderKettle(server, "holder-2");
  assert.equal(await orderKettle(server, "latecomer"), "SOLD_OUT");
  await server.execute(
    "service",
    `mutation { waitlistJoin(promotionGoodId: "${kettleId}", shopperId: "latecomer") { position } }`,
  );
  const row = await operator.findRow(KETTLE, "1 sold 2 held 0 left", "All held");
  await row.locator("[data-title=Waitlist]", { hasText: "1" }).waitFor();
  await operator.findRow("Revenue", "CN¥50.00");
  await operator.fill({ Charts: "Whole activity" });
  for (const measure of ["Revenue", "Orders", "Rejections"]) {
    await operator.page
      .getByRole("img", { name: new RegExp(`^${measure} per second over time, with a peak of .*[1-9]`) })
      .waitFor();
  }
  await operator.checkAccessibility("live");

  await operator.click("Switch theme", operator.page.getByRole("banner"));
  await operator.page.setViewportSize({ width: 375, height: 740 });
  await operator.checkAccessibility("live-phone-dark");
  const overflows = await operator.page
    .locator("html, .table-scroller")
    .evaluateAll((elements) => elements.map((each) => each.scrollWidth - each.clientWidth));
  assert.deepEqual(overflows, [0, 0]);
  await operator.page.setViewportSize({ width: 1280, height: 800 });
}

/** @param {Fixture} fixture */
export async function useControls({ server, operator }) {
  const { page } = operator;
  await operator.fill({ Search: "kettle" });
  await page.locator("tbody:has(tr:only-child)").waitFor();

  // By keyboard: Escape dismisses a confirmation and returns the focus.
  await page.getByRole("button", { name: `Pause: ${KETTLE}` }).press("Enter");
  await operator.dialog.waitFor();
  await page.keyboard.press("Escape");
  await operator.dialog.waitFor({ state: "detached" });
  await page.locator(`:focus[aria-label="Pause: ${KETTLE}"]`).press("Enter");
  await operator.confirm("Pause");
  assert.equal(await orderKettle(server, "early"), "PAUSED");
  await operator.click(`Resume: ${KETTLE}`);
  await operator.confirm("Resume");

  // The first response is lost, and the second submission must not add the units again.
  await operator.click(`Add stock: ${KETTLE}`);
  await page.route("**/graphql", async (route) => {
    if (!route.request().postData()?.includes("GoodAdjust")) return route.fallback();
    await route.fetch();
    return route.abort();
  });
  await operator.fill({ "Units to add": "5", Reason: "Restocked" }, operator.dialog);
  await operator.click("Add stock", operator.dialog);
  await operator.waitForText("The change may have been applied");
  await page.unroute("**/graphql");
  await operator.confirm("Add stock");
  await operator.findRow(KETTLE, "1 sold 3 held 4 left");

  await operator.click(`Price: ${KETTLE}`);
  await operator.checkAccessibility("price-dialog-dark");
  await operator.confirm("Change price", { "New price": "55" });
  assert.equal(await orderKettle(server, "second-payer", { isPaid: true }), "55.00");

  await operator.click("Extend");
  await operator.confirm("Extend", { Ends: "2031-11-12T20:30" });
  await page.getByRole("heading", { name: "Main (Nov 12, 10:00 – 20:30)" }).waitFor();

  /** @type {[string, string, string, string][]} */
  const pauses = [
    ["Pause range", "Pause", "Resume range", "Resume"],
    ["Stop everything", "Stop everything", "Resume sale", "Resume sale"],
  ];
  for (const [pauseButton, pauseSubmit, resumeButton, resumeSubmit] of pauses) {
    await operator.click(pauseButton);
    await operator.confirm(pauseSubmit);
    assert.equal(await orderKettle(server, "early"), "PAUSED");
    await operator.findRow(KETTLE, "Paused");
    await operator.click(resumeButton);
    await operator.confirm(resumeSubmit);
    await operator.findRow(KETTLE, "2 sold 3 held 3 left", "On sale");
  }

  await operator.fill({ Search: "lamp" });
  await operator.click(`Remove: ${MARKUP_NAME}`);
  await operator.confirm("Remove");
  await operator.waitForText(`Removed ${MARKUP_NAME}`);
}

/** @param {Fixture} fixture */
export async function recoverFromOutage({ server, operator }) {
  const { page } = operator;
  await operator.fill({ Search: "kettle" });
  await operator.findRow(KETTLE, "3 left");
  await page.waitForURL(/search=kettle/);

  // The URL restores the screen. The first socket fails, and its replacement must deliver stock.
  await page.addInitScript(() => {
    let socketCount = 0;
    window.WebSocket = class extends WebSocket {
      /** @param {ConstructorParameters<typeof WebSocket>} parameters */
      constructor(...parameters) {
        super(...parameters);
        if (++socketCount === 1) this.addEventListener("open", () => this.close(4999));
      }
    };
  });
  await page.reload();
  await operator.findRow(KETTLE, "3 left");

  // With HTTP failing, only the subscription can update the row.
  await page.route("**/graphql", (route) => route.abort());
  await operator.waitForText("Stale data: last updated at 10:");
  await orderKettle(server, "holder-3");
  await operator.findRow(KETTLE, "4 held 2 left");
  await operator.openScreen("Orders");
  await operator.waitForText("Could not load the data");
  await operator.checkAccessibility("error-dark");

  await page.unroute("**/graphql");
  await operator.findRow("holder-3", "Reserved");
}

/** @param {Fixture} fixture */
export async function manageOrders({ operator }) {
  await operator.checkAccessibility("orders-dark");
  await operator.fill({ "Placed from": "2031-11-12T16:00" });
  await operator.waitForText("No orders match");
  await operator.fill({ "Placed from": "2031-11-12T10:00", "Shopper ID": "holder-1" });
  await operator.page.locator("tbody:has(tr:only-child)").waitFor();
  const exportedLines = (await operator.downloadText("Export CSV")).trim().split("\n");
  assert.equal(exportedLines.length, 2);
  assert.match(exportedLines[1] ?? "", /holder-1/);

  await (await operator.findRow("holder-1")).getByRole("link").click();
  await operator.click("Cancel order");
  await operator.confirm("Cancel order");
  await operator.waitForText("Cancelled: 1 unit");
  await operator.checkAccessibility("order-dark");

  const orderId = operator.page.url().split("/").at(-1) ?? "";
  await operator.openScreen("Orders");
  await operator.fill({ "Order ID": orderId });
  await operator.page.locator("tbody:has(tr:only-child)", { hasText: "holder-1" }).waitFor();
}

/** @param {Fixture} fixture */
export async function finishSale({ server, operator, seller }) {
  await operator.openScreen("Live sale");
  await operator.fill({ Range: "Main (Nov 12, 10:00 – 20:30)" });
  await operator.findRow(KETTLE);
  await operator.click("End now");
  await operator.confirm("End now");
  assert.equal(await orderKettle(server, "too-late"), "ENDED");
  await operator.findRow(KETTLE, "2 sold", "Ended");
  await operator.findRow("Revenue", "CN¥105.00");

  await seller.openScreen("Sales");
  await seller.findRow(KETTLE, "2 of ", "CN¥105.00");
  await seller.checkAccessibility("seller-sales");
  await seller.openScreen("Orders");
  await seller.findRow("second-payer", "CN¥55.00", "Confirmed");
  assert.equal(await seller.page.getByText("Limited sneaker").count(), 0, "another seller's order is listed");

  await seller.click("Sign out", seller.page.getByRole("banner"));
  await seller.page.reload();
  await seller.waitForText("Sign in to the console");
}

/** @param {Fixture} fixture */
export async function inspectSystem({ operator }) {
  await operator.openScreen("System");
  await operator.waitForText(/Delivery is failing: .*500/);
  await operator.findRow("ops", "promotion_good.updated", "price: 50.00 → 55.00");
  await operator.checkAccessibility("system-dark");
  await operator.click("Replay");
  await operator.confirm("Replay");
  await operator.waitForText("Started the replay");
}
