// Labelled form fields. They are uncontrolled, so that no refresh of the data overwrites what the user has typed.

import { h } from "preact";
import { useId, useState } from "preact/hooks";
import { formatEnum } from "../lib/format.js";
import { shop } from "../lib/shop.js";
import { toLocalTime } from "../lib/time.js";
import { Button } from "./button.js";

/**
 * `name` is the path of the API's input field, such as `ranges.0.endsAt`, by which user errors find their field.
 * @typedef {{label: string, name: string, hint?: string, isRequired?: boolean, isWide?: boolean}} FieldProps
 */
/** @typedef {string | number | null} InitialValue */
/** @typedef {string[]} Option a value and its label */

/** @type {(props: FieldProps, renderControl: (attributes: {}) => Children) => Children} */
function useField({ label, name, hint, isRequired, isWide }, renderControl) {
  const id = useId();
  return h(
    "div",
    { class: isWide ? "field wide" : "field" },
    h("label", { for: id }, label),
    renderControl({ id, name, required: isRequired, "aria-describedby": hint && `${id}-hint` }),
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/** @param {FieldProps & {value?: InitialValue, attributes?: Record<string, unknown>}} props */
export const TextField = (props) =>
  useField(props, (attributes) =>
    h("input", { ...attributes, defaultValue: String(props.value ?? ""), autocomplete: "off", ...props.attributes }),
  );

/**
 * A text field with suggestions.
 * @param {FieldProps & {value?: InitialValue, options: Option[]}} props
 */
export function ComboField({ options, ...props }) {
  const listId = useId();
  const suggestions = options.map(([value, label]) => h("option", { value, label }));
  return [h(TextField, { ...props, attributes: { list: listId } }), h("datalist", { id: listId }, suggestions)];
}

/** @param {FieldProps & {value?: InitialValue}} props */
export const TextArea = (props) =>
  useField({ isWide: true, ...props }, (attributes) =>
    h("textarea", { ...attributes, rows: 3, defaultValue: String(props.value ?? "") }),
  );

/** @param {FieldProps & {value?: InitialValue, min?: number, max?: number}} props */
export const IntegerField = ({ min, max = 2 ** 31 - 1, ...props }) =>
  h(TextField, { ...props, attributes: { type: "number", min, max } });

/**
 * The value stays text, so that no amount passes through a float.
 * @param {FieldProps & {value?: InitialValue}} props
 */
export const DecimalField = (props) =>
  h(TextField, {
    ...props,
    attributes: { inputMode: "decimal", pattern: "\\d+(\\.\\d+)?", title: "A number such as 9.90" },
  });

/** @param {FieldProps & {value?: InitialValue}} props */
export const MoneyField = (props) => h(DecimalField, { ...props, label: `${props.label} (${shop.currency})` });

/** @param {FieldProps & {instant?: InitialValue, value?: string}} props */
export const TimeField = ({ instant, value, ...props }) =>
  h(TextField, {
    ...props,
    label: `${props.label} (${shop.timeZone})`,
    value: instant ? toLocalTime(instant) : value,
    attributes: { type: "datetime-local" },
  });

/** @param {FieldProps & {value?: InitialValue, options: Option[], onChange?: (value: string) => void}} props */
export const SelectField = (props) =>
  useField(props, (attributes) =>
    h(
      "select",
      {
        ...attributes,
        onChange: (/** @type {Event} */ event) =>
          props.onChange?.(/** @type {HTMLSelectElement} */ (event.target).value),
      },
      props.options.map(([value, label]) =>
        h("option", { key: value, value, selected: value === (props.value ?? "") }, label),
      ),
    ),
  );

/** @param {{label: string, name: string, isChecked?: boolean}} props */
export const Checkbox = ({ label, name, isChecked }) =>
  h("label", { class: "checkbox" }, h("input", { type: "checkbox", name, defaultChecked: isChecked }), label);

/** @param {{isRequired?: boolean, hint?: string}} props */
export const ReasonField = ({ isRequired = true, hint = "Recorded in the audit trail." }) =>
  h(TextField, { label: "Reason", name: "reason", isRequired, isWide: true, hint, attributes: { maxLength: 500 } });

/** @type {(values: string[], labelOfAll?: string) => Option[]} */
export function listEnumOptions(values, labelOfAll) {
  const options = values.map((value) => [value, formatEnum(value)]);
  return labelOfAll ? [["", labelOfAll], ...options] : options;
}

/** @param {{children?: Children}} props */
export const FieldGrid = ({ children }) => h("div", { class: "field-grid" }, children);

/**
 * @template Item
 * @typedef {{name: string, noun: string, items: Item[], renderItem: (prefix: string, item?: Item) => Children}} FieldListProps
 */

/**
 * A list of field groups that the user can add to and remove from. The field `NAME.count` holds their number.
 * @template Item
 * @param {FieldListProps<Item>} props
 */
export const renderFieldList = (props) => h(FieldList, props);

/** @param {FieldListProps<any>} props */
function FieldList({ name, noun, items, renderItem }) {
  /** @type {(item?: unknown) => {key: symbol, item: unknown}} */
  const createRow = (item) => ({ key: Symbol(), item });
  const [rows, setRows] = useState(() => (items.length > 0 ? items.map(createRow) : [createRow()]));
  const groups = rows.map(({ key, item }, index) =>
    h(
      "fieldset",
      { key },
      h("legend", null, `${noun} ${index + 1}`),
      renderItem(`${name}.${index}`, item),
      rows.length > 1 &&
        h(Button, {
          label: `Remove ${noun.toLowerCase()} ${index + 1}`,
          icon: "close",
          isIconOnly: true,
          variant: "subtle",
          onClick: () => setRows(rows.toSpliced(index, 1)),
        }),
    ),
  );
  return h(
    "div",
    { class: "field-list" },
    h("input", { type: "hidden", name: `${name}.count`, value: rows.length }),
    groups,
    h(Button, { label: `Add ${noun.toLowerCase()}`, icon: "plus", onClick: () => setRows([...rows, createRow()]) }),
  );
}

/**
 * The values of the fields whose names start with `prefix` and a dot, by the rest of their names.
 * @type {(values: Values, prefix: string) => Values}
 */
export function readGroup(values, prefix) {
  const entries = Object.entries(values).filter(([name]) => name.startsWith(`${prefix}.`));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice(prefix.length + 1), value]));
}

/** @type {(values: Values, name: string) => Values[]} */
export const readFieldList = (values, name) =>
  Array.from({ length: Number(values[`${name}.count`]) }, (_, index) => readGroup(values, `${name}.${index}`));

/** @type {(text: string | undefined, separator?: RegExp) => string[]} */
export const splitList = (text, separator = /[,\n]/) =>
  (text ?? "")
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
