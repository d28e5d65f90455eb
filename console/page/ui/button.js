// Buttons, and links that look like buttons.

import { h } from "preact";
import { useState } from "preact/hooks";
import { toApiError } from "../lib/http.js";
import { Icon } from "./icon.js";
import { showToast } from "./toast.js";

/**
 * @typedef {object} ButtonProps
 * @property {string} label
 * @property {string} [accessibleName] tells apart buttons with the same label, such as one in each row
 * @property {import("./icon.js").IconName} [icon]
 * @property {boolean} [isIconOnly]
 * @property {"primary" | "danger" | "subtle"} [variant]
 * @property {string} [href]
 * @property {() => unknown} [onClick] if it returns a promise, clicks are ignored until it settles, and errors are shown
 * @property {boolean} [isDisabled]
 */

/** @param {ButtonProps} props */
export function Button({ label, accessibleName, icon, isIconOnly, variant, href, onClick, isDisabled }) {
  const [isBusy, setIsBusy] = useState(false);
  const attributes = {
    class: `button ${variant ?? ""} ${isIconOnly ? "icon-only" : ""}`,
    "aria-label": accessibleName ?? (isIconOnly ? label : undefined),
    title: isIconOnly ? label : undefined,
  };
  const content = [icon && h(Icon, { name: icon }), !isIconOnly && label];
  if (href) return h("a", { ...attributes, href }, content);

  async function handleClick() {
    if (isBusy) return;
    const result = onClick?.();
    if (!(result instanceof Promise)) return;
    setIsBusy(true);
    await result.catch((error) => showToast(toApiError(error).message, "danger"));
    setIsBusy(false);
  }
  return h(
    "button",
    { ...attributes, type: "button", disabled: isDisabled, "aria-busy": isBusy, onClick: handleClick },
    content,
  );
}

/** @param {{children?: Children}} props */
export const ButtonRow = ({ children }) => h("div", { class: "button-row" }, children);
