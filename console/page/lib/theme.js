// The color scheme: the system's, until the user switches it.

import { createStore } from "./store.js";

const STORAGE_KEY = "doorbuster:theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const themeStore = createStore("light");

function applyTheme() {
  const theme = localStorage.getItem(STORAGE_KEY) ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  themeStore.set(theme);
}

export function toggleTheme() {
  localStorage.setItem(STORAGE_KEY, themeStore.get() === "dark" ? "light" : "dark");
  applyTheme();
}

systemIsDark.addEventListener("change", applyTheme);
applyTheme();
