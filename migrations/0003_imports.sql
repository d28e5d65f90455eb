-- Spreadsheet imports and download links.

CREATE TYPE import_kind AS ENUM ('catalog', 'nominations', 'schedule');
CREATE TYPE import_status AS ENUM ('queued', 'running', 'succeeded', 'failed');

CREATE TABLE imports (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind              import_kind NOT NULL,
    activity_id       bigint,
    dry_run           boolean NOT NULL,
    skip_invalid_rows boolean NOT NULL,
    operator_id       text NOT NULL,
    created_at        timestamptz NOT NULL,
    finished_at       timestamptz,
    status            import_status NOT NULL DEFAULT 'queued',
    attempts          integer NOT NULL DEFAULT 0,
    header            jsonb,
    rows_read         integer NOT NULL DEFAULT 0,
    rows_checked      integer NOT NULL DEFAULT 0,
    rows_applied      integer NOT NULL DEFAULT 0,
    rows_invalid      integer NOT NULL DEFAULT 0,
    rows_skipped      integer NOT NULL DEFAULT 0,
    rows_created      integer NOT NULL DEFAULT 0,
    rows_updated      integer NOT NULL DEFAULT 0,
    rows_unchanged    integer NOT NULL DEFAULT 0,
    CHECK ((kind = 'catalog') = (activity_id IS NULL)),
    CHECK (status <> 'succeeded' OR dry_run OR rows_read = rows_applied + rows_invalid + rows_skipped)
);
CREATE INDEX ON imports (activity_id, id) WHERE activity_id IS NOT NULL;

-- A file is kept until its import has finished, and its row is the lock of whoever runs it.
CREATE TABLE import_files (
    import_id bigint PRIMARY KEY REFERENCES imports,
    content   bytea NOT NULL
);
ALTER TABLE import_files ALTER content SET STORAGE EXTERNAL;

CREATE TABLE import_problems (
    import_id bigint  NOT NULL,
    -- 0 for a fault of the whole file.
    row       integer NOT NULL,
    position  integer NOT NULL,
    title     text,
    value     text,
    code      jsonb NOT NULL,
    message   text  NOT NULL,
    -- The row as it was read, with its first problem only.
    cells     bytea,
    PRIMARY KEY (import_id, row, position)
);

CREATE TABLE import_changes (
    import_id   bigint  NOT NULL,
    row         integer NOT NULL,
    sku_id      text    NOT NULL,
    description text    NOT NULL,
    PRIMARY KEY (import_id, row)
);

-- Signs download links on every node. Tokens may come from an identity provider, so there may be no other secret.
CREATE TABLE download_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key      text NOT NULL
);
INSERT INTO download_key (key) VALUES (gen_random_uuid()::text || gen_random_uuid()::text);
