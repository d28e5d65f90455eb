// The Doorbuster node under test. The environment has its settings, and DOORBUSTER_BINARY its path.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { pipeline, type Readable } from "node:stream";

const START_TIME = Date.parse("2031-11-11T12:00:00Z");

export function getRequiredVariable(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set: run \`scripts/test --test api -- storefront::\``);
  return value;
}

/** Returns the first `http://` URL that a process prints. */
export async function readUrl(stdout: Readable): Promise<URL> {
  for await (const line of createInterface({ input: stdout })) {
    const url = /http:\/\/\S+/.exec(line)?.[0];
    if (url) return new URL(url);
  }
  assert.fail("the process exited before it printed its URL");
}

export async function stopProcess(child: ChildProcess | undefined): Promise<void> {
  if (child?.kill("SIGKILL")) await once(child, "exit");
}

/** A node behind a TCP proxy, which keeps its port across restarts and can simulate an outage. */
export class Server {
  #process: ChildProcess | undefined;
  #nodePort = 0;
  #clockOffsetMs = START_TIME - Date.now();
  #isReachable = false;
  #connections = new Set<Socket>();
  #proxy = createServer((connection) => {
    if (!this.#isReachable) return void connection.destroy();
    this.#connections.add(connection);
    pipeline(connection, connect(this.#nodePort, "127.0.0.1"), connection, () => this.#connections.delete(connection));
  });

  get url(): string {
    return `http://127.0.0.1:${(this.#proxy.address() as AddressInfo).port}`;
  }

  /** The node's own address, which is not affected by `disconnect`. */
  get directUrl(): string {
    return `http://127.0.0.1:${this.#nodePort}`;
  }

  async start(): Promise<void> {
    await once(this.#proxy.listen(0, "127.0.0.1"), "listening");
    await this.advanceClock(0);
  }

  async stop(): Promise<void> {
    this.disconnect();
    this.#proxy.close();
    await stopProcess(this.#process);
  }

  /** Restarts the node with its clock `minutes` later. */
  async advanceClock(minutes: number): Promise<void> {
    this.disconnect();
    await stopProcess(this.#process);
    this.#clockOffsetMs += minutes * 60_000;
    const env = { ...process.env, DOORBUSTER_CLOCK_OFFSET: String(this.#clockOffsetMs / 1_000) };
    const child = spawn(getRequiredVariable("DOORBUSTER_BINARY"), ["serve"], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.#process = child;
    this.#nodePort = Number((await readUrl(child.stdout)).port);
    this.reconnect();
  }

  /** The start of the server's current hour. */
  getCurrentHour(): number {
    return Math.floor((Date.now() + this.#clockOffsetMs) / 3_600_000) * 3_600_000;
  }

  disconnect(): void {
    this.#isReachable = false;
    for (const connection of this.#connections) connection.destroy();
  }

  reconnect(): void {
    this.#isReachable = true;
  }
}
