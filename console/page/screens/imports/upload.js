// Uploads a spreadsheet, and keeps it for the next step: a dry run is applied by uploading the same file again.

import { h } from "preact";
import { useState } from "preact/hooks";
import { uploadFile } from "../../lib/api.js";
import { navigate } from "../../lib/router.js";
import { sessionStore } from "../../lib/session.js";
import { Checkbox, ComboField, FieldGrid, SelectField } from "../../ui/fields.js";
import { Icon } from "../../ui/icon.js";

/** The value of a column's mapping that leaves the column out. */
export const IGNORE = "ignore";

const OFFER_FIELDS = ["sku_id", "price", "quantity", "limit", "tags", "hour", "status"];

/** @type {Record<string, {label: string, description: string, fields: string[]}>} */
export const IMPORT_KINDS = {
  CATALOG: {
    label: "Catalog",
    description: "Creates or updates products, SKUs and sellers.",
    fields: ["product_id", "product_name", "sku_id", "price", "stock", "seller_id", "seller_name", "image_url"],
  },
  NOMINATIONS: { label: "Nominations", description: "Enters offers as pending applications.", fields: OFFER_FIELDS },
  SCHEDULE: { label: "Schedule", description: "Approves each SKU into its range.", fields: OFFER_FIELDS },
};

const ENCODINGS = [
  "utf-8",
  "utf-16le",
  "windows-1252",
  "windows-1250",
  "windows-1251",
  "gbk",
  "big5",
  "shift_jis",
  "euc-kr",
];

/**
 * @typedef {object} Upload
 * @property {File} file
 * @property {string} kind
 * @property {string} [activityId]
 * @property {Values} options the values of `ImportOptions`
 * @property {Map<string, string>} mappings a field's name or `IGNORE`, by header
 */

/** @type {{importId: string, subject?: string, upload: Upload} | undefined} */
let latestUpload;

/** @param {string} importId */
export const findUpload = (importId) =>
  latestUpload?.importId === importId && latestUpload.subject === sessionStore.get().user?.subject
    ? latestUpload.upload
    : undefined;

/**
 * Uploads the file, and opens the import's screen.
 * @type {(upload: Upload, isDryRun: boolean) => Promise<void>}
 */
export async function startImport(upload, isDryRun) {
  const { file, kind, activityId, options, mappings } = upload;
  const parameters = new URLSearchParams({
    kind,
    dryRun: String(isDryRun),
    skipInvalidRows: String(Boolean(options.skipInvalidRows)),
  });
  for (const [name, value] of Object.entries({
    activityId,
    hiddenRows: options.hiddenRows,
    encoding: options.encoding,
  })) {
    if (value) parameters.set(name, value);
  }
  for (const [header, field] of mappings) {
    if (field === IGNORE) parameters.append("ignoreColumn", header);
    else parameters.append("column", `${header}=${field}`);
  }
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has been changed or moved since you chose it. Choose it again.`);
    });
  const importId = await uploadFile(file, parameters);
  latestUpload = { importId, subject: sessionStore.get().user?.subject, upload };
  navigate(`/imports/${importId}`);
}

/** @param {{options?: Values}} props */
export const ImportOptions = ({ options = {} }) => [
  h(
    FieldGrid,
    null,
    h(SelectField, {
      label: "Hidden and struck-through rows",
      name: "hiddenRows",
      value: options.hiddenRows,
      options: [
        ["", "Report as problems"],
        ["SKIP", "Skip"],
        ["INCLUDE", "Import"],
      ],
    }),
    h(ComboField, {
      label: "CSV encoding",
      name: "encoding",
      value: options.encoding,
      hint: "Detected by default.",
      options: ENCODINGS.map((name) => [name, ""]),
    }),
  ),
  h(Checkbox, {
    label: "Skip invalid rows, and import the others",
    name: "skipInvalidRows",
    isChecked: Boolean(options.skipInvalidRows),
  }),
];

/**
 * The transparent file input covers the whole zone, so the browser handles clicks, keys and drops.
 * @param {{file?: File, onChange: (file?: File) => void}} props
 */
export function DropZone({ file, onChange }) {
  const [isDraggedOver, setIsDraggedOver] = useState(false);
  return h(
    "div",
    {
      class: isDraggedOver ? "drop-zone active" : "drop-zone",
      onDragEnter: () => setIsDraggedOver(true),
      onDragLeave: () => setIsDraggedOver(false),
      onDrop: () => setIsDraggedOver(false),
    },
    h(Icon, { name: "upload" }),
    h("strong", null, file?.name ?? "Drop a spreadsheet here, or click to choose one"),
    h("small", null, "Excel, OpenDocument or CSV"),
    h("input", {
      type: "file",
      "aria-label": "Spreadsheet",
      required: true,
      onChange: (/** @type {Event} */ event) => onChange(/** @type {HTMLInputElement} */ (event.target).files?.[0]),
    }),
  );
}
