// The steps before the sale, on November 11. The shop's zone is Asia/Shanghai, and its currency CNY.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";

/** @typedef {import("./tab.js").Fixture} Fixture */

export const MARKUP_NAME = "<img src=x onerror=alert(1)> Lamp";
/** More than one call to the API can decide. */
const BULK_SKUS = Array.from({ length: 1010 }, (_, index) => `bulk-${index}`);

/** @param {Fixture} fixture */
export async function openSignInLinks({ server, operator, seller }) {
  await operator.page.goto(server.createToken("--role", "operator", "--subject", "ops", "--console-link"));
  await seller.page.goto(server.createToken("--role", "seller", "--seller-id", "hearth", "--console-link"));
}

/** @param {Fixture} fixture */
export async function signInToEmptyShop(fixture) {
  const { server, operator, seller } = fixture;
  await server.start("2031-11-11T12:00:00+08:00");
  assert.throws(() => server.createToken("--console-link"), /--console-link needs --role operator or --role seller/);

  await operator.page.goto(`${server.url}/console`);
  await operator.fill({ "Token or sign-in link": server.createToken("--role", "shopper") });
  await operator.click("Sign in");
  await operator.waitForText("This token's role is shopper");
  await operator.checkAccessibility("sign-in");

  await openSignInLinks(fixture);
  await operator.waitForText("No sale yet");
  await operator.waitForText("Times in Asia/Shanghai");
  assert.doesNotMatch(operator.page.url(), /token/);
  await operator.checkAccessibility("empty-shop");
  await seller.waitForText("No activities yet");
  await seller.page.goto(`${server.url}/console#/system`);
  await seller.waitForText("Page not found");
}

/** @param {Fixture} fixture */
export async function importCatalog({ operator }) {
  await operator.click("Import a catalog");
  assert.match(await operator.downloadText("CSV template"), /"Product ID","Product name","SKU ID"/);
  await operator.checkAccessibility("imports");
  await operator.checkFile("catalog.csv", [
    "Product ID,Product name,SKU ID,Price,On the shelf,Seller ID,Seller name",
    "kettle,Cast iron kettle,kettle,100,50,hearth,Hearth",
    `lamp,${MARKUP_NAME},lamp,40,50,hearth,Hearth`,
    "mug,Stoneware mug,mug,20,50,hearth,Hearth",
    "shoe,Limited sneaker,shoe,300,50,other,Other",
    "broken,Broken row,broken,cheap,50,hearth,Hearth",
    ...BULK_SKUS.map((id) => `${id},Socks ${id},${id},10,50,other,Other`),
  ]);

  await operator.waitForText("Nothing was changed");
  await operator.fill({ "On the shelf": "Read as stock" });
  await operator.click("Check again");
  await operator.findRow("6", "Price", "cheap");
  await operator.checkAccessibility("import-problems");

  await operator.fill({ "Skip invalid rows, and import the others": true });
  await operator.click("Check again");
  await operator.waitForText("nothing has changed yet");
  await operator.findRow("kettle");
  await operator.click("Apply");
  await operator.waitForText("Applied 1,014 rows");
}

function createExpiredToken() {
  const parts = [{ alg: "HS256" }, { sub: "ops", role: "operator", exp: 1 }];
  const payload = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${payload}.${createHmac("sha256", process.env.DOORBUSTER_JWT_SECRET ?? "")
    .update(payload)
    .digest("base64url")}`;
}

/** @param {Fixture} fixture */
export async function createActivity({ server, operator }) {
  const { page } = operator;
  await operator.openScreen("Calendar");
  await operator.click("New activity");
  await operator.fill({
    Name: "Black Friday",
    "Time to pay": "7200",
    Starts: "2031-11-12T10:00",
    Ends: "2031-11-12T09:00",
    "Application deadline": "2031-11-12T08:00",
    "Range name": "Main",
  });
  await operator.click("Add range");
  await operator.fill(
    {
      "Range name": "Drop",
      Opens: "2031-11-12T10:01",
      "Sell by raffle instead of first come, first served": true,
      "Entries open": "2031-11-11T11:00",
      "Entries close": "2031-11-12T09:00",
    },
    page.getByRole("group", { name: "Range 2" }),
  );

  // The token expires while the form is being filled in.
  const authorization = `Bearer ${createExpiredToken()}`;
  await page.route("**/graphql", (route) =>
    route.continue({ headers: { ...route.request().headers(), authorization } }),
  );
  await page.locator("main form").dispatchEvent("submit");
  await operator.waitForText("Your session has expired");
  await page.unroute("**/graphql");
  await operator.confirm("Sign in", {
    "Token or sign-in link": server.createToken("--role", "operator", "--subject", "ops", "--console-link"),
  });

  await operator.click("Create draft");
  await page.locator("[name=endsAt][aria-invalid]").waitFor();
  await operator.waitForText(/^Ends \(Asia\/Shanghai\): .*Nov 12, 09:00/);
  await operator.checkAccessibility("activity-form");
  await operator.fill({ Ends: "2031-11-12T18:00" });
  await operator.click("Create draft");
  await operator.findRow("Nov 12, 10:00 – 18:00", "Main");
  await operator.findRow("Not released");

  await operator.click("Edit");
  await operator.fill({ Terms: "No returns." });
  await operator.click("Save");
  await operator.findRow("Terms", "No returns.");
  await operator.click("Release");
  await operator.confirm("Release");
  const { nodes } = await server.execute("service", "{ activities { nodes { name startsAt holdSeconds } } }");
  assert.deepEqual(nodes, [{ name: "Black Friday", startsAt: "2031-11-12T02:00:00+00:00", holdSeconds: 7200 }]);

  await operator.click("Copy");
  await operator.confirm("Copy", { Name: "Encore", Channel: "app", "Number of copies": "2" });
  await operator.waitForText("app channel · Nov 13, 10:00 – 18:00");
  await operator.click("Add range");
  await operator.confirm("Add range", { "Range name": "Members", Opens: "2031-11-13T12:00" });
  await operator.click("Restrict", await operator.findRow("Members"));
  await operator.confirm("Save", { Attribute: "tier", Value: "gold", "Early access": "30" });
  await operator.findRow("Members", "By tier, for the first 30 minutes");
  await operator.click("Delete");
  await operator.confirm("Delete");
  await page.locator(".week-row", { hasText: "app" }).getByRole("link", { name: "Encore 2031-11-14" }).waitFor();
  assert.equal(await page.locator(".week-bar").count(), 2);
  await operator.checkAccessibility("calendar");
}

/** @param {Fixture} fixture */
export async function submitApplications({ operator, seller }) {
  await seller.openScreen("Activities");
  await seller.findRow("Black Friday", "Open until Nov 12, 08:00");
  await seller.click("Black Friday");
  await seller.click("Apply");
  await seller.fill({ SKU: "kettle", "Flash price": "150", Quantity: "3" }, seller.dialog);
  await seller.click("Submit application", seller.dialog);
  await seller.dialog.getByRole("alert").getByText("Flash price (CNY):").waitFor();
  await seller.checkAccessibility("application-dialog");
  await seller.confirm("Submit application", { "Flash price": "60" });
  await seller.click("Edit: Cast iron kettle");
  await seller.confirm("Save", { "Flash price": "50" });
  await seller.findRow("Cast iron kettle", "CN¥50.00", "50%", "Pending");

  await seller.click("Upload a spreadsheet");
  await seller.checkFile("offers.csv", ["SKU ID,Price,Quantity,Range", "lamp,2,10,Main", "mug,19,10,Main"]);
  await seller.click("Apply");
  await seller.waitForText("Applied 2 rows");

  await operator.openScreen("Imports");
  await operator.fill({ Content: "Nominations", Activity: "Black Friday" });
  await operator.checkFile("bulk.csv", [
    "SKU ID,Price,Quantity,Range",
    "shoe,200,1,Drop",
    ...BULK_SKUS.map((id) => `${id},7,5,Main`),
  ]);
  await operator.click("Apply");
  await operator.waitForText("Applied 1,011 rows");
}

/** @param {Fixture} fixture */
export async function reviewApplications({ server, operator, seller }) {
  await operator.openScreen("Review");
  await operator.waitForText("Pending (1,014)");
  await operator.findRow(MARKUP_NAME, "95%", "CN¥40.00");
  assert.equal(await operator.page.locator('img[src="x"]').count(), 0);
  await operator.fill({ "Select mug": true });
  await operator.checkAccessibility("review");
  await operator.click("Reject selected");
  await operator.confirm("Reject", { Reason: "The discount is too small." });

  await operator.fill({ "Seller ID": "hearth", "Discount from": "90" });
  await operator.page.locator("tbody:has(tr:only-child)").waitFor();

  // The application is edited after it was displayed, so its approval is rejected until the list shows the edit.
  const activityId = /activity=(\d+)/.exec(operator.page.url())?.[1];
  const findLamp = 'query($activityId: ID!) { applications(activityId: $activityId, skuId: "lamp") { nodes { id } } }';
  const [{ id }] = (await server.execute("operator", findLamp, { activityId })).nodes;
  const edit =
    "mutation($id: ID!) { applicationsUpdate(input: [{ id: $id, limitPerShopper: 2 }]) { userErrors { code } } }";
  assert.deepEqual(await server.execute("operator", edit, { id }), { userErrors: [] });
  await operator.click("Approve all matching");
  await operator.click("Approve", operator.dialog);
  await operator.waitForText("Approved 0 applications. Skipped 1:");
  await operator.confirm("Close");
  await operator.findRow(MARKUP_NAME, "limit 2");
  await operator.click("Approve all matching");
  await operator.waitForText("Approve 1 application?");
  await operator.confirm("Approve");

  // One application has become invalid since its submission. It must not prevent the others' approval.
  const input = [
    { id: "bulk-7", name: "Socks bulk-7", skus: [{ id: "bulk-7", price: "10", stock: 50, discontinued: true }] },
  ];
  await server.execute("service", "mutation($input: [ProductInput!]!) { productsUpsert(input: $input) { count } }", {
    input,
  });
  await operator.openScreen("Review");
  await operator.click("Approve all matching");
  await operator.click("Approve", operator.dialog);
  await operator.waitForText("Approved 1,011 applications. Skipped 1:");
  await operator.waitForText("bulk-7: ");
  await operator.click("Close", operator.dialog);
  await operator.waitForText("Approved (1,012)");

  await operator.openScreen("Calendar");
  await operator.click("Black Friday");
  const finding = await operator.findRow("Deep cut");
  await operator.checkAccessibility("activity");
  await operator.click(MARKUP_NAME, finding);
  await operator.findRow(MARKUP_NAME, "10 left", "Upcoming");

  await seller.openScreen("Activities");
  await seller.click("Black Friday");
  await seller.findRow("Stoneware mug", "Rejected", "The discount is too small.");
  assert.equal(await seller.page.locator("tbody tr").count(), 3);
  await seller.checkAccessibility("seller-activity");
}

/** @param {Fixture} fixture */
export async function explainAvailability({ server, operator }) {
  await server.execute(
    "service",
    `mutation {
      sellerGroupsUpsert(input: { id: "all", name: "All", type: MARKETPLACE, active: true, sellerIds: ["hearth"] }) { count }
      assortmentUpdate(groupId: "all", add: ["kettle"]) { count }
      sellerStocksSet(input: { sellerId: "hearth", skuId: "kettle", stock: 5 }) { count }
    }`,
  );
  await operator.openScreen("Availability");
  await operator.fill({ "Seller ID": "hearth", "Why is a SKU missing?": "mug" });
  await operator.findRow("mug", "No", "assortment");
  // The lists are updated in the background, and the screen polls them.
  await operator.findRow("Cast iron kettle", "CN¥100.00");
  await operator.checkAccessibility("availability");
}
