import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { App } from "./components/App.tsx";
import { suppressDoubleTaps } from "./double-tap.ts";
import { queryClient } from "./queries.ts";

suppressDoubleTaps();
render(
  <QueryClientProvider client={queryClient}>
    <App channel={new URLSearchParams(location.search).get("channel") ?? "default"} />
  </QueryClientProvider>,
  document.body,
);
