import { defineConfig } from "vite";
import { createMockHost } from "./mock-host.ts";

const { DOORBUSTER_URL = "http://127.0.0.1:8000", DOORBUSTER_JWT_SECRET } = process.env;
if (!DOORBUSTER_JWT_SECRET) {
  throw new Error("DOORBUSTER_JWT_SECRET is not set. Set it to the server's secret, or run scripts/storefront.");
}

export default defineConfig({
  plugins: [createMockHost(DOORBUSTER_URL, DOORBUSTER_JWT_SECRET)],
  server: { host: "127.0.0.1", proxy: { "/graphql": { target: DOORBUSTER_URL, ws: true } } },
});
