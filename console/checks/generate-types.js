// Writes schema.d.ts: the API's object and enum types in the global namespace `Api`, for the type checker.

import { writeFileSync } from "node:fs";
import { isEnumType, isListType, isNonNullType, isObjectType, isScalarType } from "graphql";
import { schema } from "./schema.js";

/** @type {Record<string, string>} */
const SCALAR_TYPES = { Boolean: "boolean", Float: "number", Int: "number", JSON: "unknown", Long: "number" };

/** @type {(type: import("graphql").GraphQLOutputType) => string} */
function formatType(type) {
  const inner = isNonNullType(type) ? type.ofType : type;
  const suffix = isNonNullType(type) ? "" : " | null";
  if (isListType(inner)) return `Array<${formatType(inner.ofType)}>${suffix}`;
  return (isScalarType(inner) ? (SCALAR_TYPES[inner.name] ?? "string") : inner.name) + suffix;
}

const declarations = Object.values(schema.getTypeMap()).flatMap((type) => {
  if (isEnumType(type)) {
    const values = type.getValues().map(({ name }) => `"${name}"`);
    return `type ${type.name} = ${values.join(" | ")};`;
  }
  if (!isObjectType(type)) return [];
  const fields = Object.values(type.getFields()).map((field) => `${field.name}: ${formatType(field.type)};`);
  return `interface ${type.name} { ${fields.join(" ")} }`;
});

writeFileSync(new URL("../schema.d.ts", import.meta.url), `declare namespace Api {\n${declarations.join("\n")}\n}\n`);
