// Modal dialogs. Each is rendered at the root, so it outlives any refresh of the row that opened it.

import { h } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { routeStore } from "../lib/router.js";
import { createStore } from "../lib/store.js";
import { Form } from "./form.js";
import { showToast } from "./toast.js";

/**
 * @typedef {object} DialogOptions
 * @property {string} title
 * @property {string} [description] what confirming does
 * @property {Children} [fields]
 * @property {string} submitLabel
 * @property {string} [cancelLabel]
 * @property {boolean} [isDestructive]
 * @property {(values: Values, signal: AbortSignal) => Promise<string>} onSubmit returns the success message; `signal`
 *   is aborted when the dialog closes
 */

const dialogStore = createStore(/** @type {(DialogOptions & {controller: AbortController}) | null} */ (null));

/** @param {DialogOptions} options */
export const openDialog = (options) => dialogStore.set({ ...options, controller: new AbortController() });

/**
 * Without `onClose`, the Escape key does not close it.
 * @param {{title: string, onClose?: () => void, children?: Children}} props
 */
export function Modal({ title, onClose, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // Closing the element before its removal returns the focus to the control that opened it.
    return () => dialog?.close();
  }, []);
  const handleClose = () => (onClose ? onClose() : element.current?.isConnected && element.current.showModal());
  return h(
    "dialog",
    { ref: element, "aria-labelledby": titleId, onClose: handleClose },
    h("h2", { id: titleId }, title),
    children,
  );
}

export function DialogHost() {
  const dialog = dialogStore.useValue();
  const { navigationCount } = routeStore.useValue();
  useLayoutEffect(
    () => () => {
      dialogStore.get()?.controller.abort();
      dialogStore.set(null);
    },
    [navigationCount],
  );
  if (!dialog) return null;

  const { title, description, fields, submitLabel, cancelLabel, isDestructive, controller } = dialog;
  const closeDialog = () => {
    controller.abort();
    if (dialogStore.get() === dialog) dialogStore.set(null);
  };
  /** @param {Values} values */
  const onSubmit = async (values) => {
    try {
      showToast(await dialog.onSubmit(values, controller.signal));
      closeDialog();
    } catch (error) {
      if (!controller.signal.aborted) throw error;
      showToast(/** @type {Error} */ (error).message, "danger");
    }
  };
  return h(
    Modal,
    { key: controller, title, onClose: closeDialog },
    h(
      Form,
      { onSubmit, submitLabel, cancelLabel, isDestructive, onCancel: closeDialog },
      description && h("p", { class: "muted" }, description),
      fields,
    ),
  );
}
