// Starts the node, the storefront's development server and the browser, which all tests share.

import { execFileSync, spawn } from "node:child_process";
import path from "node:path";
import { after, afterEach } from "node:test";
import { launchBrowser } from "../browser.js";
import { readUrl, Server, stopProcess } from "./server.ts";

const STOREFRONT_DIRECTORY = path.join(import.meta.dirname, "../../../examples/storefront");

execFileSync("npm", ["run", "generate"], { cwd: STOREFRONT_DIRECTORY, encoding: "utf8" });

export const server = new Server();
await server.start();

// `--bypass-lock`, because the developer may be running the storefront too.
const vite = spawn("node_modules/.bin/vite", ["--port", "0", "--bypass-lock"], {
  cwd: STOREFRONT_DIRECTORY,
  env: { ...process.env, NO_COLOR: "1", DOORBUSTER_URL: server.url },
  stdio: ["pipe", "pipe", "inherit"],
});
// Also stops the child processes if the setup below throws.
const stopServers = (): Promise<unknown> => Promise.all([stopProcess(vite), server.stop()]);
process.on("exit", stopServers);

export const storefrontUrl = await readUrl(vite.stdout);
vite.stdout.resume();
export const browser = await launchBrowser();

afterEach(() => server.reconnect());
after(() => Promise.all([browser.close(), stopServers()]));
