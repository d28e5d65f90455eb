import assert from "node:assert/strict";
import { test } from "node:test";
import * as api from "./api.ts";
import { Phone } from "./phone.ts";

test("prizes stay listed, a held one is explained, and a physical one takes an address", async () => {
  const sale = await api.createRunningSale([{ name: "Kettle" }]);
  await using phone = await Phone.open(sale);
  const { page } = phone;
  const [lottery, prizes] = [phone.getRegion("Prize draw"), phone.getRegion("Your prizes")];

  {
    await using _lottery = await api.startLottery([
      { name: "Free shipping", kind: "REDEEM_CODE", codes: ["SHIP-1", "SHIP-2"] },
    ]);
    await page.reload();
    await phone.pressButton(lottery, "Draw");
    await lottery.getByText("You won: Free shipping").waitFor();
    await lottery.getByText("4 draws left").waitFor();
    await phone.pressButton(lottery, "Draw");
    await lottery.getByText("3 draws left").waitFor();
  }
  await page.reload();
  await prizes.getByText("SHIP-1").waitFor();
  await prizes.getByText("SHIP-2").waitFor();

  // The first draw is free, so its award is not held. The second is earned by a payment.
  await using _lottery = await api.startLottery([{ name: "Headphones", kind: "PHYSICAL" }], {
    drawsPerShopper: 1,
    earning: {},
  });
  await page.reload();
  await phone.pressButton(lottery, "Draw");
  await lottery.getByText("0 draws left").waitFor();
  await prizes.getByLabel("Name").fill("Ann Example");
  await prizes.getByLabel("Address").fill("1 Main Street");

  // The payment refreshes the list, which must keep what was typed.
  await api.confirmOrder(await api.placeOrder(await phone.getToken(), sale.goodIds[0]));
  await lottery.getByText("1 draw left").waitFor();
  await phone.pressButton(lottery, "Draw");
  await prizes.getByText(/On hold until at least Nov \d+.*refunded/).waitFor();
  await prizes.scrollIntoViewIfNeeded();
  await phone.saveScreenshot("prizes");

  await phone.pressButton(prizes, "Save address");
  await prizes.getByText("It will be shipped to Ann Example, 1 Main Street").waitFor();
  await phone.pressButton(prizes, "Change address");
  assert.equal(await prizes.getByLabel("Name").inputValue(), "Ann Example");
  await prizes.getByLabel("Address").fill("2 Side Street");
  await phone.pressButton(prizes, "Save address");
  await prizes.getByText("It will be shipped to Ann Example, 2 Side Street").waitFor();
});
