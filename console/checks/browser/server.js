// A `doorbuster serve` process for the browser test. Its database and other settings come from the environment.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export class Server {
  url = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;
  /** @type {Map<string, string>} */
  #tokens = new Map();

  /** @type {string} */
  #executable;

  /** @param {string} executable */
  constructor(executable) {
    this.#executable = executable;
    process.on("exit", () => this.#process?.kill("SIGKILL"));
  }

  /**
   * Starts or restarts the server, on a new port, with the shop's clock at `instant`.
   * @param {string} instant
   */
  async start(instant) {
    await this[Symbol.asyncDispose]();
    const env = {
      ...process.env,
      DOORBUSTER_CLOCK_OFFSET: String(Math.round((Date.parse(instant) - Date.now()) / 1000)),
    };
    const child = spawn(this.#executable, ["serve"], { env, stdio: ["ignore", "pipe", "inherit"] });
    this.#process = child;
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    assert(line, "the server exited instead of listening");
    this.url = line.replace("listening on ", "");
  }

  async [Symbol.asyncDispose]() {
    const child = this.#process;
    if (child?.kill("SIGKILL")) await once(child, "exit");
    this.#process = undefined;
  }

  /** @param {string[]} flags of `doorbuster token` */
  createToken(...flags) {
    return execFileSync(this.#executable, ["token", "--public-url", this.url, ...flags], {
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  /**
   * Calls the API as the host shop or a shopper would, and returns the value of the only root field.
   * @param {"service" | "operator"} role
   * @param {string} query
   * @param {Variables} [variables]
   * @returns {Promise<any>}
   */
  async execute(role, query, variables) {
    this.#tokens.set(role, this.#tokens.get(role) ?? this.createToken("--role", role));
    const headers = { "content-type": "application/json", authorization: `Bearer ${this.#tokens.get(role)}` };
    const response = await fetch(`${this.url}/graphql`, {
      method: "POST",
      headers,
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = await response.json();
    assert.deepEqual(errors, undefined);
    return Object.values(data)[0];
  }
}
