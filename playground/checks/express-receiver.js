// An Express webhook receiver with the default body limit. Prints its URL; GET /requests lists what it has received.
// Usage: node express-receiver.js WEBHOOK_SECRET
import express from "express";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.argv[2] ?? "");

/** @type {{ path: string, status: number, bytes: number, userAgent?: string, sequences: number[] }[]} */
const requests = [];

/**
 * @param {express.Request} request
 * @param {express.Response} response
 * @param {express.NextFunction} next
 */
function recordRequest(request, response, next) {
  response.on("finish", () =>
    requests.push({
      path: request.path,
      status: response.statusCode,
      bytes: Number(request.get("content-length")),
      userAgent: request.get("user-agent"),
      sequences: response.locals.sequences ?? [],
    }),
  );
  next();
}

/**
 * @param {express.Request} request
 * @param {express.Response} response
 */
function receiveEvents(request, response) {
  const headers = /** @type {Record<string, string>} */ (request.headers);
  const { events } = /** @type {{ events: { sequence: number }[] }} */ (webhook.verify(request.body, headers));
  response.locals.sequences = events.map((event) => event.sequence);
  response.sendStatus(200);
}

// In the "test" environment Express does not print the stack of each 413.
const app = express().set("env", "test");
app.post("/tiny-limit", recordRequest, express.raw({ type: "application/json", limit: 10 }), receiveEvents);
app.post("/:name", recordRequest, express.raw({ type: "application/json" }), receiveEvents);
app.get("/requests", (_request, response) => response.json(requests));

const server = app.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}`);
});
