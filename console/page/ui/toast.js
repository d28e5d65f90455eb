// The outcome of the latest action, in a live region.

import { h } from "preact";
import { createStore } from "../lib/store.js";

const SUCCESS_DURATION_MS = 6000;

const toastStore = createStore(/** @type {{message: string, tone: string} | null} */ (null));

/**
 * An error stays until it is dismissed or replaced.
 * @type {(message: string, tone?: "success" | "danger") => void}
 */
export function showToast(message, tone = "success") {
  const toast = { message, tone };
  toastStore.set(toast);
  if (tone === "success") setTimeout(() => toastStore.get() === toast && toastStore.set(null), SUCCESS_DURATION_MS);
}

export function Toast() {
  const toast = toastStore.useValue();
  const dismissButton = h(
    "button",
    { type: "button", "aria-label": "Dismiss", onClick: () => toastStore.set(null) },
    "×",
  );
  return h("div", { role: "status" }, toast && h("p", { class: `toast ${toast.tone}` }, toast.message, dismissButton));
}
