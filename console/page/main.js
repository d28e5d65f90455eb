// The console's entry point.

import { Fragment, h, render } from "preact";
import { startRouter } from "./lib/router.js";
import { restoreSession, sessionStore } from "./lib/session.js";
import { Shell } from "./ui/shell.js";
import { ExpiredSessionDialog, SignInPage } from "./ui/sign-in.js";
import { LoadingState } from "./ui/states.js";

function App() {
  const { user, isExpired, isSigningIn } = sessionStore.useValue();
  if (!user) return isSigningIn ? h(LoadingState, null) : h(SignInPage, null);
  // A new token for the same user keeps the screen's state. Another user must not see it.
  const key = JSON.stringify([user.role, user.subject, user.sellerId]);
  return h(Fragment, null, h(Shell, { key, user }), isExpired && h(ExpiredSessionDialog, null));
}

const root = /** @type {HTMLElement} */ (document.getElementById("console"));
root.replaceChildren();
startRouter(restoreSession);
render(h(App, null), root);
