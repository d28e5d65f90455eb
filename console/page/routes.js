// Each role's screens. The first section is the role's start page.

import { AvailabilityScreen } from "./screens/availability.js";
import { ActivityScreen } from "./screens/calendar/activity.js";
import { EditActivityScreen, NewActivityScreen } from "./screens/calendar/activity-form.js";
import { CalendarScreen } from "./screens/calendar/calendar.js";
import { ImportScreen } from "./screens/imports/import.js";
import { ImportsScreen } from "./screens/imports/imports.js";
import { LiveScreen } from "./screens/live/live.js";
import { AwardsScreen, LotteriesScreen, RafflesScreen } from "./screens/lotteries/lists.js";
import { LotteryScreen } from "./screens/lotteries/lottery.js";
import { EditLotteryScreen, NewLotteryScreen } from "./screens/lotteries/lottery-form.js";
import { RaffleScreen } from "./screens/lotteries/raffle.js";
import { OrderScreen, OrdersScreen } from "./screens/orders.js";
import { ReviewScreen } from "./screens/review/review.js";
import { SellerActivitiesScreen, SellerActivityScreen, SellerSalesScreen } from "./screens/seller.js";
import { SystemScreen } from "./screens/system.js";

/**
 * @typedef {object} Section
 * @property {string} path
 * @property {string} label
 * @property {import("./ui/icon.js").IconName} icon
 * @property {Record<string, import("preact").FunctionComponent<ScreenProps>>} screens by the rest of the path; the
 *   first match wins
 */

/** @type {Section} */
const IMPORTS = {
  path: "/imports",
  label: "Imports",
  icon: "upload",
  screens: { "": ImportsScreen, "/:id": ImportScreen },
};
/** @type {Section} */
const ORDERS = {
  path: "/orders",
  label: "Orders",
  icon: "receipt",
  screens: { "": OrdersScreen, "/:id": OrderScreen },
};
/** @type {Section} */
const AVAILABILITY = { path: "/availability", label: "Availability", icon: "box", screens: { "": AvailabilityScreen } };

/** @type {Record<"operator" | "seller", Section[]>} */
export const SECTIONS = {
  operator: [
    { path: "/live", label: "Live sale", icon: "pulse", screens: { "": LiveScreen } },
    {
      path: "/calendar",
      label: "Calendar",
      icon: "calendar",
      screens: {
        "": CalendarScreen,
        "/new": NewActivityScreen,
        "/:id": ActivityScreen,
        "/:id/edit": EditActivityScreen,
      },
    },
    { path: "/review", label: "Review", icon: "review", screens: { "": ReviewScreen } },
    IMPORTS,
    ORDERS,
    {
      path: "/lotteries",
      label: "Lotteries and raffles",
      icon: "ticket",
      screens: {
        "": LotteriesScreen,
        "/new": NewLotteryScreen,
        "/awards": AwardsScreen,
        "/raffles": RafflesScreen,
        "/raffles/:id": RaffleScreen,
        "/:id": LotteryScreen,
        "/:id/edit": EditLotteryScreen,
      },
    },
    AVAILABILITY,
    { path: "/system", label: "System", icon: "sliders", screens: { "": SystemScreen } },
  ],
  seller: [
    {
      path: "/activities",
      label: "Activities",
      icon: "calendar",
      screens: { "": SellerActivitiesScreen, "/:id": SellerActivityScreen },
    },
    { path: "/sales", label: "Sales", icon: "pulse", screens: { "": SellerSalesScreen } },
    ORDERS,
    { ...IMPORTS, label: "Uploads" },
    AVAILABILITY,
  ],
};

/** @type {(role: keyof typeof SECTIONS, path: string) => {section?: Section, screen?: Section["screens"][string], id: string}} */
export function matchRoute(role, path) {
  for (const section of SECTIONS[role]) {
    for (const [pattern, screen] of Object.entries(section.screens)) {
      const match = new RegExp(`^${section.path}${pattern.replace(":id", "([^/]+)")}$`).exec(
        path === "/" ? section.path : path,
      );
      if (match) return { section, screen, id: match[1] ?? "" };
    }
  }
  return { id: "" };
}
