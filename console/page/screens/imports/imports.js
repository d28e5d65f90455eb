// The upload form, templates and exports, and the list of recent imports.

import { h } from "preact";
import { useState } from "preact/hooks";
import { downloadFile, executeQuery } from "../../lib/api.js";
import { formatDateTime, formatNumber } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { usePage } from "../../lib/pagination.js";
import { updateParameters } from "../../lib/router.js";
import { isOperator } from "../../lib/session.js";
import { Button, ButtonRow } from "../../ui/button.js";
import { Card, Notice, PageHeader, StatusBadge } from "../../ui/display.js";
import { FieldGrid, SelectField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { renderPagedTable } from "../../ui/table.js";
import { ActivityField, findNextActivity, useSelectedActivity } from "../shared/activities.js";
import { exportApplications } from "../shared/applications.js";
import { DropZone, IMPORT_KINDS, ImportOptions, startImport } from "./upload.js";

const POLL_MS = 5000;

/** @type {Api.ExportFormat[]} */
const FORMATS = ["XLSX", "CSV"];

const IMPORTS = gql`
  query Imports($after: String) {
    imports(after: $after) {
      nodes {
        id
        kind
        status
        dryRun
        operatorId
        createdAt
        rowsRead
        rowsInvalid
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`;
const TEMPLATE = gql`
  query ImportTemplate($kind: ImportKind!, $format: ExportFormat!) {
    importTemplateUrl(kind: $kind, format: $format)
  }
`;

/** @param {ScreenProps} props */
export function ImportsScreen({ parameters }) {
  const page = usePage(IMPORTS, {}, (data) => data.imports, POLL_MS);
  return [
    h(PageHeader, {
      title: isOperator() ? "Imports" : "Uploads",
      subtitle: "Every file is checked first. Nothing changes until you apply it.",
    }),
    h(UploadCard, { parameters }),
    h(
      Card,
      { title: "Recent imports" },
      renderPagedTable(page, {
        label: "Imports",
        emptyTitle: "No imports in the last 30 days",
        columns: [
          {
            title: "Import",
            render: ({ id, kind }) => h("a", { href: `#/imports/${id}` }, `${IMPORT_KINDS[kind]?.label} #${id}`),
          },
          { title: "Mode", render: ({ dryRun }) => (dryRun ? "Dry run" : "Apply") },
          { title: "Uploaded", kind: "time", render: ({ createdAt }) => formatDateTime(createdAt) },
          { title: "By", render: ({ operatorId }) => operatorId },
          { title: "Rows", kind: "number", render: ({ rowsRead }) => formatNumber(rowsRead) },
          { title: "Invalid", kind: "number", render: ({ rowsInvalid }) => formatNumber(rowsInvalid) },
          { title: "Status", render: ({ status }) => h(StatusBadge, { status }) },
        ],
      }),
    ),
  ];
}

/** @param {{parameters: Values}} props */
function UploadCard({ parameters }) {
  const [file, setFile] = useState(/** @type {File | undefined} */ (undefined));
  const kinds = isOperator() ? Object.keys(IMPORT_KINDS) : ["NOMINATIONS"];
  const kind = kinds.find((each) => each === parameters.kind) ?? kinds[0] ?? "";
  const selection = useSelectedActivity(parameters, findNextActivity);
  const hasActivity = kind !== "CATALOG";
  const activityId = hasActivity ? selection.activityId : undefined;

  const downloads = FORMATS.map((format) =>
    h(Button, {
      label: `${format} template`,
      icon: "download",
      variant: "subtle",
      onClick: async () => downloadFile((await executeQuery(TEMPLATE, { kind, format })).importTemplateUrl),
    }),
  );
  const exports =
    isOperator() &&
    activityId &&
    FORMATS.map((format) =>
      h(Button, {
        label: `Export applications as ${format}`,
        icon: "download",
        variant: "subtle",
        onClick: () => exportApplications(activityId, format),
      }),
    );
  return h(
    Card,
    { title: "Upload a spreadsheet" },
    h(
      Form,
      {
        submitLabel: "Check file",
        onSubmit: async (options) =>
          file && startImport({ file, kind, activityId, options, mappings: new Map() }, true),
      },
      h(
        FieldGrid,
        null,
        h(SelectField, {
          label: "Content",
          name: "kind",
          value: kind,
          hint: IMPORT_KINDS[kind]?.description,
          options: kinds.map((each) => [each, IMPORT_KINDS[each]?.label ?? each]),
          onChange: (value) => updateParameters({ kind: value }),
        }),
        hasActivity &&
          h(ActivityField, {
            activities: selection.choices.data,
            value: activityId,
            onChange: (id) => updateParameters({ activity: id }),
          }),
      ),
      hasActivity &&
        selection.choices.data?.length === 0 &&
        h(Notice, { tone: "info" }, "Offers belong to an activity, and there is none yet."),
      h(DropZone, { file, onChange: setFile }),
      h("div", null, h(ButtonRow, null, downloads, exports)),
      h("details", null, h("summary", null, "Options"), h(ImportOptions, null)),
    ),
  );
}
