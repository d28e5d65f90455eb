// Validates every GraphQL document of the console against schema.graphql.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parse, validate } from "graphql";
import { schema } from "./schema.js";

const sources = globSync(`${import.meta.dirname}/../page/**/*.js`).map((path) => readFileSync(path, "utf8"));
const documents = sources.flatMap((source) =>
  Array.from(source.matchAll(/const (\w+) = gql`([^`]*)`/g), ([, name = "", text = ""]) => ({ name, text })),
);
const { fragments = [], operations = [] } = Object.groupBy(documents, ({ text }) =>
  text.trimStart().startsWith("fragment") ? "fragments" : "operations",
);

/** @param {string} text */
function listErrors(text) {
  const expanded = text.replace(/\$\{(\w+)\}/g, (_, name) => fragments.find((each) => each.name === name)?.text ?? "");
  return validate(schema, parse(expanded)).map(({ message }) => message);
}

test("every document is a named constant, so that none escapes validation", () => {
  const count = (/** @type {RegExp} */ pattern) => sources.join("").match(pattern)?.length;
  assert.equal(count(/gql`/g), documents.length);
  assert.equal(count(/\b(query|mutation|subscription) [A-Z]\w+ ?[({]/g), operations.length);
});

test("every operation is valid", () => {
  const errors = operations.flatMap(({ name, text }) => listErrors(text).map((message) => `${name}: ${message}`));
  assert.deepEqual(errors, []);
});

test("an unknown field is reported", () => {
  assert.match(listErrors("{ shop { unknown } }").join(), /Cannot query field "unknown"/);
});
