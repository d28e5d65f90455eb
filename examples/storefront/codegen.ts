import type { CodegenConfig } from "@graphql-codegen/cli";

const scalars = { Date: "string", DateTime: "string", Decimal: "string", JSON: "unknown", Long: "number" };

export default {
  schema: "../../schema.graphql",
  documents: ["src/operations.ts"],
  generates: {
    "src/generated/": {
      preset: "client",
      presetConfig: { fragmentMasking: false },
      config: { documentMode: "string", scalars, strictScalars: true, useTypeImports: true },
    },
  },
} satisfies CodegenConfig;
