import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

export const launchBrowser = () => chromium.launch({ executablePath: findBrowser(), args: ["--disable-quic"] });

function findBrowser() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const found = [
    ...["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((at) => path.join(at, name))),
    ...["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`),
  ].find(existsSync);
  assert(found, "Chromium is not on PATH: scripts/test installs it");
  return found;
}
