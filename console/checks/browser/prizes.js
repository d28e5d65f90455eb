// The steps of the lottery and the raffle.

import assert from "node:assert/strict";
import { findGoodId } from "./sale.js";

/** @typedef {import("./tab.js").Fixture} Fixture */

/** @param {Fixture} fixture */
export async function runLottery({ server, operator }) {
  await operator.openScreen("Lotteries and raffles");
  await operator.click("New lottery");
  await operator.fill({
    Name: "Lucky wheel",
    "Prize name": "Free shipping",
    Probability: "1",
    Quantity: "5",
    Content: "SHIP",
  });
  await operator.checkAccessibility("lottery-form");
  await operator.click("Create draft");
  for (const action of ["Submit", "Approve"]) {
    await operator.click(action);
    await operator.confirm(action);
  }
  const input = { lotteryId: operator.page.url().split("/").at(-1), shopperId: "winner", idempotencyKey: "1" };
  await server.execute("service", "mutation($input: DrawInput!) { lotteryDraw(input: $input) { draw { id } } }", {
    input,
  });

  await operator.click("Edit");
  await operator.fill({ Quantity: "8" });
  await operator.click("Save");
  await operator.findRow("Free shipping", "100%", "7 of 8 left");
  await operator.checkAccessibility("lottery");

  await operator.click("Pending awards");
  await operator.click("Mark delivered", await operator.findRow("Free shipping", "winner"));
  await operator.confirm("Mark delivered", { Reference: "coupon-1" });
  await operator.waitForText("No pending awards");
}

/** @param {Fixture} fixture */
export async function enterRaffle({ server, operator }) {
  const variables = { id: await findGoodId(server, "shoe") };
  for (const shopperId of ["entrant-1", "entrant-2"]) {
    const mutation = `mutation($id: ID!) { raffleEnter(promotionGoodId: $id, shopperId: "${shopperId}") { userErrors { message } } }`;
    assert.deepEqual(await server.execute("service", mutation, variables), { userErrors: [] });
  }
  await operator.click("Raffles");
  await operator.findRow("Drop", "Black Friday", "Open");
}

/** @param {Fixture} fixture */
export async function showRaffleResults({ operator }) {
  await operator.openScreen("Lotteries and raffles");
  await operator.click("Raffles");
  await (await operator.findRow("Drop", "Black Friday")).getByRole("link").click();
  await operator.click("Show ranking: Limited sneaker");
  await operator.findRow(/^1entrant-/, "Won");
  await operator.findRow(/^2entrant-/, "Waiting");
  await operator.checkAccessibility("raffle");
}
