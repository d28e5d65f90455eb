// The frame around every screen: navigation, the shop's clock and the signed-in user.

import { h } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { formatDateTime } from "../lib/format.js";
import { useClock } from "../lib/query.js";
import { routeStore } from "../lib/router.js";
import { signOut } from "../lib/session.js";
import { shop } from "../lib/shop.js";
import { toggleTheme } from "../lib/theme.js";
import { matchRoute, SECTIONS } from "../routes.js";
import { Button, ButtonRow } from "./button.js";
import { DialogHost } from "./dialog.js";
import { Badge, PageHeader, TwoLines } from "./display.js";
import { Icon } from "./icon.js";
import { Logo } from "./sign-in.js";
import { Toast } from "./toast.js";

const ShopClock = () =>
  h(
    "p",
    { class: "shop-clock" },
    h(Icon, { name: "clock" }),
    `${formatDateTime(useClock(), true)} · Times in ${shop.timeZone}`,
    shop.rehearsal && h(Badge, { tone: "info" }, "Rehearsal"),
  );

const UnknownScreen = () =>
  h(PageHeader, { title: "Page not found", subtitle: "This address does not exist, or is for another role." });

/** @param {{user: import("../lib/session.js").User}} props */
export function Shell({ user }) {
  const { path, parameters, navigationCount } = routeStore.useValue();
  const { section, screen = UnknownScreen, id } = matchRoute(user.role, path);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const focusMain = () => main.current?.focus({ preventScroll: true });
  useEffect(() => {
    if (navigationCount > 1) focusMain();
    scrollTo(0, 0);
    document.querySelector(".sidebar [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [navigationCount]);

  const links = SECTIONS[user.role].map((each) =>
    h(
      "a",
      { href: `#${each.path}`, "aria-current": each === section ? "page" : undefined },
      h(Icon, { name: each.icon }),
      each.label,
    ),
  );
  return h(
    "div",
    { class: "shell" },
    h(
      "header",
      { class: "sidebar" },
      h("button", { class: "button skip-link", type: "button", onClick: focusMain }, "Skip to content"),
      h(Logo, null),
      h("nav", { "aria-label": "Screens" }, links),
      h(
        "div",
        { class: "account" },
        h(TwoLines, {
          primary: user.subject,
          secondary: user.role === "seller" ? `Seller ${user.sellerId}` : "Operator",
        }),
        h(
          ButtonRow,
          null,
          h(Button, {
            label: "Switch theme",
            icon: "contrast",
            isIconOnly: true,
            variant: "subtle",
            onClick: toggleTheme,
          }),
          h(Button, { label: "Sign out", icon: "exit", isIconOnly: true, variant: "subtle", onClick: signOut }),
        ),
      ),
    ),
    h("main", { ref: main, tabIndex: -1 }, h(ShopClock, null), h(screen, { key: navigationCount, id, parameters })),
    h(DialogHost, null),
    h(Toast, null),
  );
}
