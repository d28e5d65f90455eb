// Forms that call the API, and filter bars that update the URL.

import { h } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { localizeTimes } from "../lib/format.js";
import { toApiError } from "../lib/http.js";
import { updateParameters } from "../lib/router.js";
import { Button, ButtonRow } from "./button.js";
import { Notice } from "./display.js";

const FILTER_DEBOUNCE_MS = 300;
const MAX_ERRORS_SHOWN = 10;

/** @type {(form: HTMLFormElement) => Values} */
function readValues(form) {
  const entries = [...new FormData(form)];
  return Object.fromEntries(
    entries.map(([name, value]) => [name, (typeof value === "string" && value.trim()) || undefined]),
  );
}

/**
 * Marks the field that a user error names as invalid, and returns the message with that field's label.
 * @type {(form: HTMLFormElement, error: import("../lib/http.js").FieldError) => string}
 */
function attachError(form, { field, message }) {
  // The longest suffix of the path that is a field's name: `input.0.price` matches `price`.
  const names = (field ?? []).map((_, index, path) => path.slice(index).join("."));
  const input = /** @type {HTMLInputElement | undefined} */ (
    names.map((name) => form.elements.namedItem(name)).find(Boolean)
  );
  const label = input?.labels?.[0]?.textContent;
  if (!input || !label) return message;
  input.setAttribute("aria-invalid", "true");
  const group = input.closest("fieldset")?.querySelector("legend")?.textContent;
  return `${group ? `${group}, ` : ""}${label}: ${message}`;
}

/**
 * @typedef {object} FormProps
 * @property {(values: Values) => Promise<unknown>} onSubmit its errors are shown in the form, which keeps its content
 * @property {string} submitLabel
 * @property {boolean} [isDestructive]
 * @property {() => void} [onCancel]
 * @property {string} [cancelLabel]
 * @property {Children} [children]
 */

/** @param {FormProps} props */
export function Form({ onSubmit, submitLabel, isDestructive, onCancel, cancelLabel = "Cancel", children }) {
  const [messages, setMessages] = useState(/** @type {string[]} */ ([]));
  const [isBusy, setIsBusy] = useState(false);
  // A second click can arrive before the state is rendered.
  const isSubmitting = useRef(false);

  /** @param {Event} event */
  async function handleSubmit(event) {
    event.preventDefault();
    if (isSubmitting.current) return;
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    for (const input of form.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
    isSubmitting.current = true;
    setIsBusy(true);
    setMessages([]);
    try {
      await onSubmit(readValues(form));
    } catch (cause) {
      const error = toApiError(cause);
      setMessages(
        error.userErrors.length > 0 ? error.userErrors.map((each) => attachError(form, each)) : [error.message],
      );
    }
    isSubmitting.current = false;
    setIsBusy(false);
  }

  const hiddenCount = messages.length - MAX_ERRORS_SHOWN;
  return h(
    "form",
    { class: "form", onSubmit: handleSubmit },
    children,
    messages.length > 0 &&
      h(
        Notice,
        { tone: "danger" },
        messages.slice(0, MAX_ERRORS_SHOWN).map((message) => h("p", null, localizeTimes(message))),
        hiddenCount > 0 && `And ${hiddenCount} more.`,
      ),
    h(
      ButtonRow,
      null,
      onCancel && h(Button, { label: cancelLabel, onClick: onCancel }),
      h(
        "button",
        { type: "submit", class: `button ${isDestructive ? "danger" : "primary"}`, "aria-busy": isBusy },
        submitLabel,
      ),
    ),
  );
}

/**
 * Copies its fields to the URL parameters of the same names.
 * @param {{label: string, children?: Children}} props
 */
export function FilterBar({ label, children }) {
  const timer = useRef(/** @type {ReturnType<typeof setTimeout> | undefined} */ (undefined));
  useEffect(() => () => clearTimeout(timer.current), []);
  /** @param {Event} event */
  function handleEvent(event) {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    const applyFilter = () => updateParameters(readValues(form));
    clearTimeout(timer.current);
    if (event.target instanceof HTMLInputElement) timer.current = setTimeout(applyFilter, FILTER_DEBOUNCE_MS);
    else applyFilter();
  }
  return h(
    "form",
    { class: "filter-bar", role: "search", "aria-label": label, onInput: handleEvent, onSubmit: handleEvent },
    children,
  );
}
