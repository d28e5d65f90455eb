-- Prize draws. A strategy is the row that draws lock, and the key that shards them.

CREATE TYPE odds_mode AS ENUM ('single', 'overall');

CREATE TABLE strategies (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    mode         odds_mode NOT NULL,
    -- Grows with every change to its prizes' rows, which nodes cache.
    version      bigint  NOT NULL DEFAULT 0,
    locks        bigint  NOT NULL DEFAULT 0,
    direct_draws integer NOT NULL DEFAULT 0,
    -- By prize number, so that a batch writes one row however many prizes it gives.
    remaining    integer[] NOT NULL DEFAULT '{}' CHECK (0 <= ALL (remaining)),
    codes_given  integer[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 70);
ALTER TABLE strategies ALTER remaining SET STORAGE EXTERNAL, ALTER codes_given SET STORAGE EXTERNAL;

CREATE TYPE prize_kind AS ENUM ('text', 'redeem_code', 'coupon', 'physical');
CREATE TYPE prize_exclusion AS ENUM ('nobody', 'flagged', 'everybody');

-- Numbered from 1 without gaps. One that an update leaves out is retired, since awards name it.
CREATE TABLE prizes (
    strategy_id  bigint  NOT NULL REFERENCES strategies,
    number       integer NOT NULL,
    name         text    NOT NULL,
    kind         prize_kind NOT NULL,
    millionths   integer NOT NULL CHECK (millionths BETWEEN 0 AND 1000000),
    quantity     integer NOT NULL CHECK (quantity >= 0),
    content      text,
    code_count   integer NOT NULL,
    excluded_for prize_exclusion NOT NULL DEFAULT 'nobody',
    retired      boolean NOT NULL,
    PRIMARY KEY (strategy_id, number),
    CHECK (kind <> 'redeem_code' OR code_count >= quantity),
    CHECK (NOT retired OR millionths = 0)
);

CREATE TABLE redeem_codes (
    strategy_id  bigint  NOT NULL,
    prize_number integer NOT NULL,
    number       integer NOT NULL,
    code         text COLLATE "C" NOT NULL,
    PRIMARY KEY (strategy_id, prize_number, number),
    UNIQUE (strategy_id, code)
);

CREATE TABLE flagged_shoppers (
    shopper_id text COLLATE "C" PRIMARY KEY
);

CREATE TABLE audience_trees (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name  text  NOT NULL,
    nodes jsonb NOT NULL
);

CREATE TYPE lottery_status AS ENUM (
    'editing', 'submitted', 'withdrawn', 'approved', 'running', 'refused', 'closed', 'reopened');

CREATE TABLE lotteries (
    strategy_id         bigint NOT NULL REFERENCES strategies,
    id                  bigint GENERATED ALWAYS AS IDENTITY,
    name                text NOT NULL,
    -- The last step taken. The clock may have moved it on since.
    status              lottery_status NOT NULL DEFAULT 'editing',
    refusal_reason      text,
    starts_at           timestamptz NOT NULL,
    ends_at             timestamptz NOT NULL CHECK (ends_at > starts_at),
    total_draws         integer NOT NULL CHECK (total_draws >= 1),
    draws_per_shopper   integer NOT NULL CHECK (draws_per_shopper >= 0),
    draw_count          integer NOT NULL DEFAULT 0 CHECK (draw_count <= total_draws),
    locks               bigint  NOT NULL DEFAULT 0,
    -- Null unless draws can be earned.
    hold_seconds        integer CHECK (hold_seconds >= 1),
    earned_by_orders    boolean NOT NULL CHECK (NOT earned_by_orders OR hold_seconds IS NOT NULL),
    earning_activity_id bigint,
    audience_tree_id    bigint,
    -- Both are set by approval, and never change.
    seed                bytea CHECK (length(seed) = 32),
    seed_hash           text  CHECK ((seed IS NULL) = (seed_hash IS NULL)),
    -- The final close has committed: no draw can follow, so the seed is public.
    finished            boolean NOT NULL DEFAULT false CHECK (NOT finished OR status = 'closed'),
    PRIMARY KEY (strategy_id, id)
) WITH (fillfactor = 70);
CREATE INDEX ON lotteries (id);
CREATE INDEX ON lotteries (ends_at) WHERE NOT finished;

-- What `seed_hash` covers. The strategy may change once the lottery has finished.
CREATE TABLE lottery_odds (
    lottery_id bigint PRIMARY KEY,
    mode       odds_mode NOT NULL,
    prizes     jsonb NOT NULL
);

CREATE TYPE award_status AS ENUM ('held', 'pending', 'delivered', 'revoked');

-- A draw, with its award if it won.
CREATE TABLE draws (
    strategy_id     bigint NOT NULL,
    -- 0 for a draw straight from the strategy.
    lottery_id      bigint NOT NULL,
    created_at      timestamptz NOT NULL,
    number          integer NOT NULL,
    prize_number    integer,
    award_status    award_status CHECK ((award_status IS NULL) = (prize_number IS NULL)),
    code_number     integer,
    requests        integer NOT NULL,
    -- When a held award is released, or the delivery of a pending one is requested again.
    due_at          timestamptz,
    shopper_id      text COLLATE "C" NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    -- The `source` of the grant that it spent; null for a free draw.
    earned_from     text COLLATE "C",
    -- Bit n - 1 is set if prize n was out.
    prizes_out      bytea NOT NULL,
    address         jsonb,
    reference       text,
    PRIMARY KEY (strategy_id, lottery_id, number)
);
CREATE UNIQUE INDEX ON draws (shopper_id, strategy_id, lottery_id, idempotency_key);
CREATE UNIQUE INDEX ON draws (strategy_id, prize_number, code_number) WHERE code_number IS NOT NULL;
CREATE INDEX ON draws (due_at) WHERE award_status IN ('held', 'pending');

-- Draws that a shopper has earned.
CREATE TABLE draw_grants (
    strategy_id bigint NOT NULL,
    lottery_id  bigint NOT NULL,
    granted_at  timestamptz NOT NULL,
    count       integer NOT NULL CHECK (count >= 1),
    spent       integer NOT NULL CHECK (spent BETWEEN 0 AND count),
    revoked     boolean NOT NULL,
    shopper_id  text COLLATE "C" NOT NULL,
    -- `order:` and the order's id, or `key:` and the service's idempotency key.
    source      text COLLATE "C" NOT NULL,
    PRIMARY KEY (shopper_id, strategy_id, lottery_id, source)
);
