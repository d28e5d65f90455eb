/** Formats a SKU's specs, which distinguish the variants of a product: "Colour: Red, Size: M". */
export function formatSpecs(specs: { name: string; value: string }[]): string {
  return specs.map(({ name, value }) => `${name}: ${value}`).join(", ");
}
