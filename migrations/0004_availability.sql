-- What each seller can procure, replenish and sell.

CREATE TYPE seller_type AS ENUM ('self_operated', 'marketplace');
CREATE TYPE storage_kind AS ENUM ('ambient', 'chilled', 'frozen');

ALTER TABLE sellers
    ADD type      seller_type    NOT NULL DEFAULT 'marketplace',
    ADD storage   storage_kind[] NOT NULL DEFAULT '{ambient}',
    -- Set when it first joins a group, and for good: an old copy of Redis may still hold its lists.
    ADD has_lists boolean        NOT NULL DEFAULT false;
CREATE INDEX ON sellers (id) WHERE has_lists;

ALTER TABLE skus
    ADD trial              boolean      NOT NULL DEFAULT false,
    ADD storage            storage_kind NOT NULL DEFAULT 'ambient',
    ADD has_supplier       boolean      NOT NULL DEFAULT true,
    ADD blocked_seller_ids text[]       NOT NULL DEFAULT '{}',
    ADD components         jsonb        NOT NULL DEFAULT '[]';
CREATE INDEX ON skus USING gin (components jsonb_path_ops) WITH (fastupdate = off) WHERE components <> '[]';

CREATE TABLE seller_groups (
    id             text COLLATE "C" PRIMARY KEY,
    name           text        NOT NULL,
    type           seller_type NOT NULL,
    active         boolean     NOT NULL,
    accepts_trials boolean     NOT NULL
);

CREATE TABLE group_members (
    group_id  text COLLATE "C" NOT NULL,
    seller_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (group_id, seller_id)
);
CREATE INDEX ON group_members (seller_id, group_id);

CREATE TABLE assortments (
    sku_id   text COLLATE "C" NOT NULL,
    group_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (sku_id, group_id)
);
CREATE INDEX ON assortments (group_id, sku_id);

CREATE TABLE seller_stocks (
    as_of     timestamptz NOT NULL,
    stock     integer     NOT NULL CHECK (stock >= 0),
    sku_id    text COLLATE "C" NOT NULL,
    seller_id text COLLATE "C" NOT NULL,
    -- A sync reads by SKU, while counts arrive, and so lie, by seller.
    PRIMARY KEY (sku_id, seller_id) INCLUDE (stock)
) WITH (fillfactor = 90);
CREATE INDEX ON seller_stocks (seller_id, sku_id);

-- What the lists in Redis do not show yet, written with the change that caused it.
CREATE TABLE stale_stocks (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seller_id text COLLATE "C" NOT NULL,
    sku_id    text COLLATE "C" NOT NULL
);

CREATE TABLE stale_lists (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Null means all of them, in both columns.
    seller_ids text[] COLLATE "C",
    sku_ids    text[] COLLATE "C",
    -- How far a pass over all SKUs has come.
    after      text COLLATE "C"
);

-- Redis holds the same token exactly when it holds every write that was made to the lists.
CREATE TABLE list_token (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    token    text
);
INSERT INTO list_token DEFAULT VALUES;

CREATE TYPE sync_cause AS ENUM ('request', 'schedule', 'rebuild');

CREATE TABLE availability_syncs (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cause       sync_cause NOT NULL,
    group_type  seller_type,
    -- The lists cannot be trusted until this sync has finished.
    rebuilds    boolean NOT NULL DEFAULT false,
    created_at  timestamptz NOT NULL,
    started_at  timestamptz,
    finished_at timestamptz,
    after       text COLLATE "C",
    skus_total  integer,
    skus_done   integer NOT NULL DEFAULT 0,
    added       bigint  NOT NULL DEFAULT 0,
    removed     bigint  NOT NULL DEFAULT 0
);
CREATE INDEX ON availability_syncs (id) WHERE finished_at IS NULL;
CREATE INDEX ON availability_syncs (finished_at) WHERE group_type IS NULL;
