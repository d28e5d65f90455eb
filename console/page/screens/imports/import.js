// One import: its progress, then its counts, problems, changes and column mapping.

import { h } from "preact";
import { downloadFile, executeQuery } from "../../lib/api.js";
import { formatCount, formatDateTime, formatNumber, NO_VALUE } from "../../lib/format.js";
import { gql } from "../../lib/http.js";
import { usePage } from "../../lib/pagination.js";
import { useLoader } from "../../lib/query.js";
import { formatHref } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { Card, Notice, PageHeader, ProgressBar, ValueList } from "../../ui/display.js";
import { FieldGrid, SelectField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { renderNotFound, renderQuery } from "../../ui/states.js";
import { renderPagedTable } from "../../ui/table.js";
import { findUpload, IGNORE, IMPORT_KINDS, ImportOptions, startImport } from "./upload.js";

const POLL_MS = 500;

const IMPORT = gql`
  query Import($id: ID!) {
    import(id: $id) {
      id
      kind
      status
      activityId
      dryRun
      createdAt
      finishedAt
      encoding
      columns {
        header
        field
      }
      problemsUrl
      rowsRead
      rowsChecked
      rowsApplied
      rowsInvalid
      rowsSkipped
      rowsCreated
      rowsUpdated
      rowsUnchanged
    }
  }
`;
const PROBLEMS = gql`
  query ImportProblems($id: ID!, $after: String) {
    import(id: $id) {
      problems(after: $after) {
        nodes {
          row
          column
          value
          message
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`;
const CHANGES = gql`
  query ImportChanges($id: ID!, $after: String) {
    import(id: $id) {
      changes(after: $after) {
        nodes {
          row
          skuId
          description
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`;

/** @param {ScreenProps} props */
export function ImportScreen({ id }) {
  const query = useLoader(
    id,
    () => executeQuery(IMPORT, { id }),
    POLL_MS,
    (data) => data.import?.finishedAt !== null,
  );
  const upload = findUpload(id);
  return renderQuery(query, ({ import: job }) => {
    if (!job) return renderNotFound("import", id);
    const uploadHref = formatHref("/imports", { kind: job.kind, activity: job.activityId });
    const isApplicable = job.dryRun && job.status === "SUCCEEDED";
    return [
      h(
        PageHeader,
        {
          title: `${IMPORT_KINDS[job.kind]?.label} ${job.dryRun ? "dry run" : "import"} #${id}`,
          status: job.status,
          subtitle: [upload?.file.name, formatDateTime(job.createdAt), job.encoding].filter(Boolean).join(" · "),
          back: { href: uploadHref, label: "Upload another file" },
        },
        isApplicable &&
          upload &&
          h(Button, { label: "Apply", variant: "primary", onClick: () => startImport(upload, false) }),
      ),
      job.finishedAt ? h(Outcome, { job, upload }) : h(Card, null, renderProgress(job)),
    ];
  });
}

/** @param {Api.Import} job */
function renderProgress({ status, rowsRead, rowsChecked }) {
  if (status === "QUEUED") return h(ProgressBar, { label: "Waiting for earlier imports", max: 1 });
  if (rowsChecked === 0) return h(ProgressBar, { label: `Reading the file: ${formatCount(rowsRead, "row")}`, max: 1 });
  return h(ProgressBar, {
    label: `Checked ${formatNumber(rowsChecked)} of ${formatCount(rowsRead, "row")}`,
    value: rowsChecked,
    max: rowsRead,
  });
}

/** @param {{job: Api.Import, upload?: import("./upload.js").Upload}} props */
function Outcome({ job, upload }) {
  const hasFailed = job.status === "FAILED";
  const nextStep = upload ? "Choose Apply to make these changes." : "Upload the file again to apply it.";
  const success = job.dryRun
    ? `The check passed, and nothing has changed yet. ${nextStep}`
    : `Applied ${formatCount(job.rowsApplied, "row")}.`;
  return [
    hasFailed
      ? h(Notice, { tone: "danger" }, "Nothing was changed. Correct the file, or change the columns and options below.")
      : h(Notice, { tone: job.dryRun ? "info" : "success" }, success),
    h(ValueList, {
      variant: "figures",
      entries: [
        ["New", formatNumber(job.rowsCreated)],
        ["Changed", formatNumber(job.rowsUpdated)],
        ["Unchanged", formatNumber(job.rowsUnchanged)],
        ["Skipped", formatNumber(job.rowsSkipped)],
        ["Invalid", formatNumber(job.rowsInvalid)],
      ],
    }),
    (hasFailed || job.rowsInvalid > 0) && h(ProblemsCard, { job }),
    upload && (job.dryRun || hasFailed) && h(MappingCard, { job, upload }),
    job.dryRun && job.rowsCreated + job.rowsUpdated > 0 && h(ChangesCard, { id: job.id }),
  ];
}

/** @param {{job: Api.Import}} props */
function ProblemsCard({ job: { id, problemsUrl } }) {
  // The link expires, so a new one is fetched for each download.
  const downloadProblems = async () => downloadFile((await executeQuery(IMPORT, { id })).import?.problemsUrl ?? null);
  return h(
    Card,
    {
      title: "Problems",
      actions:
        problemsUrl && h(Button, { label: "Download invalid rows", icon: "download", onClick: downloadProblems }),
    },
    renderPagedTable(
      usePage(PROBLEMS, { id }, (data) => data.import?.problems),
      {
        label: "Problems",
        emptyTitle: "No problems",
        columns: [
          { title: "Row", kind: "number", render: ({ row }) => row ?? NO_VALUE },
          { title: "Column", render: ({ column }) => column ?? NO_VALUE },
          { title: "Value", render: ({ value }) => (value ? h("code", null, value) : NO_VALUE) },
          { title: "Problem", kind: "wide", render: ({ message }) => message },
        ],
      },
    ),
  );
}

/** @param {{id: string}} props */
const ChangesCard = ({ id }) =>
  h(
    Card,
    { title: "Changes" },
    renderPagedTable(
      usePage(CHANGES, { id }, (data) => data.import?.changes),
      {
        label: "Changes",
        emptyTitle: "No changes",
        columns: [
          { title: "Row", kind: "number", render: ({ row }) => row },
          { title: "SKU", render: ({ skuId }) => skuId },
          { title: "Change", kind: "wide", render: ({ description }) => description },
        ],
      },
    ),
  );

/** @param {{job: Api.Import, upload: import("./upload.js").Upload}} props */
function MappingCard({ job, upload }) {
  /** @param {string} field */
  const formatField = (field) => field.replaceAll("_", " ").replace(/\b(id|sku|url)\b/g, (word) => word.toUpperCase());
  /** @type {import("../../ui/fields.js").Option[]} */
  const choices = (IMPORT_KINDS[job.kind]?.fields ?? []).map((field) => [field, `Read as ${formatField(field)}`]);
  const fields = job.columns.map(({ header, field }, index) => {
    const value = upload.mappings.get(header);
    const automatic = value ? "Automatic" : `Automatic: ${field ? formatField(field) : "not read"}`;
    return h(SelectField, {
      label: header,
      name: `column-${index}`,
      value,
      options: [["", automatic], [IGNORE, "Ignore"], ...choices],
    });
  });
  /** @param {Values} values */
  function onSubmit(values) {
    const mappings = new Map();
    for (const [index, { header }] of job.columns.entries()) {
      if (values[`column-${index}`]) mappings.set(header, values[`column-${index}`]);
    }
    return startImport({ ...upload, options: values, mappings }, true);
  }
  return h(
    Card,
    { title: "Columns and options" },
    h(
      Form,
      { onSubmit, submitLabel: "Check again" },
      h(FieldGrid, null, fields),
      h(ImportOptions, { options: upload.options }),
    ),
  );
}
