import assert from "node:assert/strict";
import { test } from "node:test";
import * as api from "./api.ts";
import { server } from "./environment.ts";
import { Phone } from "./phone.ts";

test("the page follows the schedule without a reload: new goods, the next range and the next activity", async () => {
  const earlyRanges = [0, 1, 2, 3, 4].map((index) => ({
    name: `Round ${index + 1}`,
    startsAt: api.getTime(index * 60),
    endsAt: api.getTime(index * 60 + 60),
    offers: index === 0 ? [{ name: "Kettle" }] : undefined,
  }));
  const sale = await api.createSale([
    ...earlyRanges,
    { name: "Evening", startsAt: api.getTime(320), offers: [{ name: "Lamp" }] },
    { startsAt: api.getTime(515), offers: [{ name: "Toaster" }] },
  ]);
  await using phone = await Phone.openWithFakeClock(sale);
  const { page } = phone;

  // The device's clock is years behind the server's, so this also shows that the page uses the server's.
  await phone.getCard("Kettle").getByRole("button", { name: "Buy" }).waitFor();
  await api.addGoods(sale, 0, [{ name: "Blender" }]);
  await phone.fastForwardUntil(phone.getCard("Blender"));

  await server.advanceClock(360);
  await phone.fastForwardUntil(phone.getCard("Lamp").getByRole("button", { name: "Buy" }));
  await phone.waitUntilOnScreen(page.getByRole("button", { name: "Evening On now", pressed: true }));

  const conditions = [{ attribute: "tier", operator: "EQ", values: ["gold"] }];
  await api.executeMutation(api.operatorToken, "rangeEligibilitySet", {
    id: ["ID!", sale.rangeIds[5]],
    input: ["RangeEligibilityInput", { conditions }],
  });
  await phone.fastForwardUntil(phone.getCard("Lamp").getByText("Not eligible"));

  await phone.pressButton(page, "20:35 Upcoming");
  await page.getByText(/Starts in 0[12]:\d\d:\d\d/).waitFor();
  await phone.getCard("Toaster").getByText("Upcoming").waitFor();

  await phone.pressButton(page, "Round 1 Ended");
  await phone.getCard("Kettle").getByText("Ended").waitFor();
  assert.equal(await phone.getCard("Kettle").getByText("left").count(), 0);
  assert.equal(await phone.getCard("Kettle").getByRole("progressbar").count(), 0);
  await phone.saveScreenshot("ended");

  const nextRanges = [{ startsAt: api.getTime(420), offers: [{ name: "Mixer" }] }];
  await api.createSale(nextRanges, { name: "The next day", channel: sale.channel, durationMinutes: 72 * 60 });
  await server.advanceClock(420);
  await phone.fastForwardUntil(phone.getCard("Mixer").getByRole("button", { name: "Buy" }));
  await page.getByRole("heading", { name: "The next day" }).waitFor();
  await page.getByText(/Ends in 2d 2\d:\d\d:\d\d/).waitFor();
});
