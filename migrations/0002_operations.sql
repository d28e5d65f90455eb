-- Running a sale beside a host shop: prices, timers, the feed, and operators' controls.

-- Weights 1 to 99 are the host's scheduled prices. Weight 0 is a catalogue price of the past.
CREATE TABLE price_rules (
    sku_id    text COLLATE "C" NOT NULL,
    price     numeric NOT NULL CHECK (price >= 0),
    weight    integer NOT NULL CHECK (weight BETWEEN 0 AND 99),
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL CHECK (ends_at >= starts_at),
    set_at    timestamptz NOT NULL,
    -- Replaced, and kept for the time in which it applied.
    retired   boolean NOT NULL
);
CREATE INDEX ON price_rules (sku_id, ends_at);

-- What the events have told the host about each SKU, and when the clock changes that next.
CREATE TABLE sku_announcements (
    sku_id         text COLLATE "C" PRIMARY KEY,
    price          numeric NOT NULL,
    on_shelf       boolean NOT NULL,
    at             timestamptz NOT NULL,
    next_change_at timestamptz
);
CREATE INDEX ON sku_announcements (next_change_at) WHERE next_change_at IS NOT NULL;

-- Changes that Redis has yet to hear of. Null stands for every SKU.
CREATE TABLE stale_prices (sku_ids text[]);
CREATE SEQUENCE price_cache_versions;
CREATE TABLE price_cache (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version  bigint NOT NULL
);
INSERT INTO price_cache (version) VALUES (nextval('price_cache_versions'));

CREATE TABLE feed (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    last_sequence  bigint NOT NULL DEFAULT 0,
    pruned_through bigint NOT NULL DEFAULT 0
);
INSERT INTO feed DEFAULT VALUES;

-- Its times are by the real clock.
CREATE TABLE webhook (
    only_row          boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    delivered_through bigint  NOT NULL DEFAULT 0,
    -- Goes up with each replay, so that a delivery under way cannot undo one.
    replays           integer NOT NULL DEFAULT 0,
    failures          integer NOT NULL DEFAULT 0,
    last_error        text,
    next_attempt_at   timestamptz,
    delivered_at      timestamptz
);
INSERT INTO webhook DEFAULT VALUES;

CREATE TABLE waitlist (
    lot_id     bigint NOT NULL,
    good_id    bigint NOT NULL,
    ticket     bigint GENERATED ALWAYS AS IDENTITY,
    shopper_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (lot_id, good_id, ticket),
    UNIQUE (shopper_id, lot_id, good_id)
);

CREATE TABLE adjustments (
    lot_id          bigint NOT NULL,
    good_id         bigint NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    units           integer NOT NULL CHECK (units <> 0),
    reason          text NOT NULL,
    PRIMARY KEY (lot_id, good_id, idempotency_key)
);
