-- The flash sale. Tables that are written in bulk or on the purchase path have no foreign keys:
-- each would cost a lookup and a row lock per row, and nothing they point to is ever deleted.

CREATE TABLE shop (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id        uuid    NOT NULL DEFAULT gen_random_uuid(),
    currency  text    NOT NULL,
    rehearsal boolean NOT NULL
);

CREATE TABLE sellers (
    id   text COLLATE "C" PRIMARY KEY,
    name text NOT NULL
);

CREATE TABLE products (
    id        text COLLATE "C" PRIMARY KEY,
    name      text NOT NULL,
    image_url text,
    seller_id text COLLATE "C"
);
CREATE INDEX ON products (seller_id, id) WHERE seller_id IS NOT NULL;

CREATE TABLE skus (
    id           text COLLATE "C" PRIMARY KEY,
    product_id   text COLLATE "C" NOT NULL,
    price        numeric NOT NULL CHECK (price >= 0),
    stock        integer NOT NULL CHECK (stock >= 0),
    specs        jsonb   NOT NULL DEFAULT '[]',
    listed       boolean NOT NULL DEFAULT true,
    discontinued boolean NOT NULL DEFAULT false
);
CREATE INDEX ON skus (product_id);

CREATE TABLE activities (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name             text    NOT NULL,
    day              date    NOT NULL,
    time_zone        text    NOT NULL,
    starts_at        timestamptz NOT NULL,
    ends_at          timestamptz NOT NULL,
    apply_deadline   timestamptz CHECK (apply_deadline < starts_at),
    rules            text,
    hold_seconds     integer NOT NULL CHECK (hold_seconds BETWEEN 1 AND 86400),
    hides_other_skus boolean NOT NULL,
    released_at      timestamptz,
    released         boolean NOT NULL GENERATED ALWAYS AS (released_at IS NOT NULL) STORED,
    deleted          boolean NOT NULL DEFAULT false
);
CREATE UNIQUE INDEX activity_name ON activities (name) WHERE NOT deleted;
CREATE UNIQUE INDEX activity_day ON activities (day) WHERE NOT deleted;

CREATE TABLE ranges (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    activity_id bigint  NOT NULL REFERENCES activities,
    hour        integer NOT NULL CHECK (hour BETWEEN 0 AND 23),
    end_hour    integer NOT NULL CHECK (end_hour > hour AND end_hour <= 24),
    starts_at   timestamptz NOT NULL,
    ends_at     timestamptz NOT NULL,
    -- The last good whose start, or end, has been announced; the largest bigint once all have.
    started_through bigint NOT NULL DEFAULT 0,
    ended_through   bigint NOT NULL DEFAULT 0,
    UNIQUE (activity_id, hour)
);
CREATE INDEX ON ranges (starts_at) WHERE ended_through < 9223372036854775807;

CREATE TYPE application_status AS ENUM ('pending', 'approved', 'rejected', 'withdrawn');

CREATE TABLE applications (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    activity_id       bigint NOT NULL,
    range_id          bigint,
    sku_id            text COLLATE "C" NOT NULL,
    product_id        text COLLATE "C" NOT NULL,
    seller_id         text COLLATE "C",
    by_seller         boolean NOT NULL,
    status            application_status NOT NULL,
    reject_reason     text,
    price             numeric NOT NULL,
    original_price    numeric NOT NULL,
    quantity          integer NOT NULL CHECK (quantity >= 1),
    limit_per_shopper integer NOT NULL CHECK (limit_per_shopper >= 1),
    name              text   NOT NULL,
    image_url         text,
    specs             jsonb  NOT NULL,
    tags              text[] NOT NULL,
    created_at        timestamptz NOT NULL,
    CHECK (price BETWEEN 0 AND original_price),
    CHECK ((status = 'rejected') = (reject_reason IS NOT NULL))
);
-- A SKU stands once in an activity. Its product never changes, and leads the lookup of its siblings.
CREATE UNIQUE INDEX ON applications (activity_id, product_id, sku_id) WHERE status <> 'withdrawn';
CREATE INDEX ON applications (activity_id, status, id);
CREATE INDEX ON applications (activity_id, seller_id, status, id) WHERE seller_id IS NOT NULL;

-- One product in one activity: the row that purchases lock, and the key that shards them.
CREATE TABLE lots (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    activity_id bigint NOT NULL,
    product_id  text COLLATE "C" NOT NULL,
    locks       bigint NOT NULL DEFAULT 0,
    last_order  integer NOT NULL DEFAULT 0,
    -- A lot's holds all last as long, so they lapse in the order of their numbers. No hold is open
    -- up to `swept_through`, and none lapses before `next_expiry`: orders need no index on expiry.
    swept_through integer NOT NULL DEFAULT 0,
    next_expiry timestamptz
) WITH (fillfactor = 70);
CREATE INDEX ON lots (activity_id, product_id);
CREATE INDEX ON lots (next_expiry) WHERE next_expiry IS NOT NULL;

-- Ended once that has been announced, and settled once its last hold has closed.
CREATE TYPE good_phase AS ENUM ('open', 'ended', 'settled');

-- A promotion good has the id of its application, which keeps its name, picture and tags.
CREATE TABLE goods (
    lot_id            bigint NOT NULL,
    id                bigint NOT NULL,
    range_id          bigint NOT NULL,
    sku_id            text COLLATE "C" NOT NULL,
    price             numeric NOT NULL CHECK (price >= 0),
    limit_per_shopper integer NOT NULL CHECK (limit_per_shopper >= 1),
    quantity          integer NOT NULL,
    remaining         integer NOT NULL CHECK (remaining >= 0),
    reserved          integer NOT NULL DEFAULT 0 CHECK (reserved >= 0),
    sold              integer NOT NULL DEFAULT 0 CHECK (sold >= 0),
    version           bigint  NOT NULL DEFAULT 1,
    last_order        integer NOT NULL DEFAULT 0,
    -- By the database's clock, so that nodes need not agree on the time.
    reopens_at        timestamptz,
    paused            boolean NOT NULL DEFAULT false,
    waiting           integer NOT NULL DEFAULT 0 CHECK (waiting >= 0),
    created_at        timestamptz NOT NULL,
    sold_out_at       timestamptz,
    phase             good_phase NOT NULL DEFAULT 'open',
    -- Approved units that the SKU's stock did not cover at the start.
    short             integer NOT NULL DEFAULT 0 CHECK (short >= 0),
    placed_orders     integer NOT NULL DEFAULT 0,
    paid_orders       integer NOT NULL DEFAULT 0,
    -- Units refunded without restock: still in `sold`, but no revenue.
    written_off       integer NOT NULL DEFAULT 0,
    PRIMARY KEY (lot_id, id),
    CHECK (quantity = remaining + reserved + sold)
) WITH (fillfactor = 70);
CREATE INDEX ON goods (id);
CREATE INDEX ON goods (range_id, id);
CREATE INDEX ON goods (sku_id);

CREATE TYPE order_status AS ENUM ('reserved', 'confirmed', 'cancelled', 'expired', 'refunded');

CREATE TABLE orders (
    activity_id       bigint NOT NULL,
    lot_id            bigint NOT NULL,
    good_id           bigint NOT NULL,
    created_at        timestamptz NOT NULL,
    expires_at        timestamptz NOT NULL,
    number            integer NOT NULL,
    quantity          integer NOT NULL CHECK (quantity >= 1),
    status            order_status NOT NULL,
    restocked         boolean NOT NULL DEFAULT false,
    payment_refused   boolean NOT NULL DEFAULT false,
    unit_price        numeric NOT NULL,
    shopper_id        text COLLATE "C" NOT NULL,
    -- Null for a hold that the waitlist made.
    idempotency_key   text COLLATE "C",
    payment_reference text,
    PRIMARY KEY (lot_id, number)
);
-- The activity leads, so that a sale writes to its own few pages however many orders came before.
CREATE UNIQUE INDEX orders_by_shopper ON orders (activity_id, shopper_id, lot_id, good_id, idempotency_key);

-- The outbox and, once `sequence` is set, the feed. A row holds `count` consecutive events.
CREATE TABLE events (
    lot_id      bigint NOT NULL,
    id          bigint GENERATED ALWAYS AS IDENTITY,
    occurred_at timestamptz NOT NULL,
    sequence    bigint,
    count       integer NOT NULL CHECK (count > 0),
    body        text NOT NULL,
    PRIMARY KEY (lot_id, id)
);
-- Compressing a batch's events would cost more than storing its orders.
ALTER TABLE events ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON events (id) WHERE sequence IS NULL;
CREATE INDEX ON events (sequence) WHERE sequence IS NOT NULL;

CREATE TABLE audit_entries (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL,
    actor_id     text NOT NULL,
    actor_role   text NOT NULL,
    action       text NOT NULL,
    subject_type text NOT NULL,
    subject_ids  text[] COLLATE "C" NOT NULL,
    detail       jsonb NOT NULL
);
CREATE INDEX ON audit_entries (subject_type, id);
CREATE INDEX ON audit_entries (actor_id, id);
CREATE INDEX ON audit_entries USING gin (subject_ids);
