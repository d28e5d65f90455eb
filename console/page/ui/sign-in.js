// The sign-in page, and the dialog that replaces an expired token without leaving the current screen.

import { h } from "preact";
import { parseFragment } from "../lib/router.js";
import { sessionStore, signIn, signOut } from "../lib/session.js";
import { Modal } from "./dialog.js";
import { Notice } from "./display.js";
import { TextField } from "./fields.js";
import { Form } from "./form.js";

/** @param {{onCancel?: () => void, children?: Children}} props */
function SignInForm({ onCancel, children }) {
  const { error } = sessionStore.useValue();
  /** @param {Values} values */
  const onSubmit = ({ token = "" }) => {
    sessionStore.set({ ...sessionStore.get(), error: undefined });
    const linkToken = token.includes("#") && parseFragment(token.slice(token.indexOf("#"))).token;
    return signIn(linkToken || token.replace(/^Bearer\s+/i, ""));
  };
  return h(
    Form,
    { onSubmit, submitLabel: "Sign in", onCancel, cancelLabel: "Sign out" },
    children,
    h(TextField, { label: "Token or sign-in link", name: "token", isRequired: true, attributes: { type: "password" } }),
    error && h(Notice, { tone: "danger" }, error.message, error.isTransient && " Retrying."),
  );
}

export const Logo = () =>
  h("span", { class: "logo" }, h("img", { src: "console/logo.svg", alt: "", width: 26, height: 26 }), "Doorbuster");

export const SignInPage = () =>
  h(
    "main",
    { class: "sign-in" },
    h(Logo, null),
    h(
      "div",
      { class: "card" },
      h(
        SignInForm,
        null,
        h("h1", null, "Sign in to the console"),
        h("p", { class: "muted" }, "Open the sign-in link from your shop, or paste an operator's or a seller's token."),
      ),
    ),
    h(
      "p",
      { class: "muted" },
      "Administrators create a link with ",
      h("code", null, "doorbuster token --role operator --console-link"),
    ),
  );

export const ExpiredSessionDialog = () =>
  h(
    Modal,
    { title: "Your session has expired" },
    h(
      SignInForm,
      { onCancel: signOut },
      h("p", { class: "muted" }, "Paste a new token or sign-in link. Everything that you have entered is kept."),
    ),
  );
