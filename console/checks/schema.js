// The API's schema, as committed in schema.graphql.

import { readFileSync } from "node:fs";
import { buildSchema } from "graphql";

export const schema = buildSchema(readFileSync(new URL("../../schema.graphql", import.meta.url), "utf8"));
