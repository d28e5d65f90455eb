-- What explains each prize that a lottery's draw found out. Rows are inserted under the strategy's lock, so `id` is
-- their order. A lottery's own wins have no row, since its draws record them.
CREATE TYPE prize_change_kind AS ENUM ('opening', 'adjusted', 'excluded', 'returned', 'won_elsewhere');

CREATE TABLE prize_changes (
    lottery_id      bigint NOT NULL,
    id              bigint GENERATED ALWAYS AS IDENTITY,
    -- The lottery's `draw_count` at the time.
    after_draw      integer NOT NULL,
    prize_number    integer NOT NULL,
    kind            prize_change_kind NOT NULL,
    units           integer NOT NULL DEFAULT 0,
    excluded_for    prize_exclusion,
    -- The draw that won or returned the unit.
    draw_lottery_id bigint,
    draw_number     integer,
    PRIMARY KEY (lottery_id, id)
);
CREATE INDEX ON lotteries (strategy_id) WHERE seed IS NOT NULL AND NOT finished;

-- The history of an unfinished lottery starts here.
INSERT INTO prize_changes (lottery_id, after_draw, prize_number, kind, units, excluded_for)
SELECT l.id, l.draw_count, p.number, 'opening', s.remaining[p.number], p.excluded_for
FROM lotteries l JOIN strategies s ON s.id = l.strategy_id JOIN prizes p ON p.strategy_id = s.id
WHERE l.seed IS NOT NULL AND NOT l.finished AND NOT p.retired
ORDER BY l.id, p.number;

-- Raffles. A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);

    ALTER TABLE ranges
        ADD entries_open_at  timestamptz,
        ADD entries_close_at timestamptz,
        -- Every entrant is on a waitlist, or has been served from it.
        ADD are_entrants_queued boolean NOT NULL DEFAULT false;
END $$;

CREATE TYPE raffle_phase AS ENUM ('open', 'closed', 'drawn', 'queued', 'started', 'finished');

-- The row that entries and each step of the draw lock.
CREATE TABLE raffles (
    range_id          bigint PRIMARY KEY,
    activity_id       bigint NOT NULL,
    -- The range's times as last accepted.
    entries_open_at   timestamptz NOT NULL,
    entries_close_at  timestamptz NOT NULL CHECK (entries_close_at > entries_open_at),
    -- Its activity is released, so its source of randomness is final.
    is_committed      boolean NOT NULL,
    seed              bytea CHECK (length(seed) = 32),
    beacon_chain      text CHECK ((beacon_chain IS NULL) <> (seed IS NULL)),
    beacon_signature  bytea CHECK (length(beacon_signature) = 48),
    phase             raffle_phase NOT NULL DEFAULT 'open',
    last_entry        integer NOT NULL DEFAULT 0,
    entry_count       integer NOT NULL DEFAULT 0 CHECK (entry_count BETWEEN 0 AND last_entry),
    entry_list_hash   text,
    frozen_at         timestamptz,
    drawn_at          timestamptz,
    -- How many of its `raffle_queue_pages` are on the waitlists.
    queued_page_count integer NOT NULL DEFAULT 0
) WITH (fillfactor = 70);
CREATE INDEX ON raffles (activity_id);
CREATE INDEX ON raffles (phase) WHERE phase <> 'finished';

CREATE TABLE raffle_entries (
    range_id      bigint NOT NULL,
    lot_id        bigint NOT NULL,
    -- Null once withdrawn. The row stays, so that entering again takes no new number.
    good_id       bigint,
    number        integer NOT NULL,
    -- The public pseudonym: a hash of `salt` and `shopper_id`.
    id            bytea NOT NULL,
    -- Null once the shopper is erased.
    salt          bytea,
    identity_hash bytea,
    shopper_id    text COLLATE "C" NOT NULL,
    PRIMARY KEY (range_id, number)
);
-- A lookup by shopper or identity never names the range, so only one index can serve it, whatever the statistics.
CREATE UNIQUE INDEX ON raffle_entries (shopper_id, lot_id, range_id);
CREATE UNIQUE INDEX ON raffle_entries (identity_hash) WHERE identity_hash IS NOT NULL;

CREATE TABLE raffle_goods (
    range_id    bigint NOT NULL,
    good_id     bigint NOT NULL,
    entry_count integer NOT NULL,
    -- Its `raffle.entries_lost` event has been emitted.
    is_settled  boolean NOT NULL DEFAULT false,
    PRIMARY KEY (range_id, good_id)
) WITH (fillfactor = 70);

-- The ranking, in pages of 256, so that a draw writes 8,000 rows for a million entries instead of updating each.
-- Entry n has the rank `ranks[n % 256 + 1]` of page `n / 256`; 0 means that it was withdrawn.
CREATE TABLE raffle_rank_pages (
    range_id    bigint NOT NULL,
    page_number integer NOT NULL,
    ranks       integer[] NOT NULL,
    PRIMARY KEY (range_id, page_number)
);

-- The same ranking by good and rank. The first page of every good is numbered before any second page.
CREATE TABLE raffle_queue_pages (
    range_id      bigint NOT NULL,
    good_id       bigint NOT NULL,
    page_number   integer NOT NULL,
    first_rank    integer NOT NULL,
    entry_numbers integer[] NOT NULL,
    PRIMARY KEY (range_id, page_number)
);
CREATE INDEX ON raffle_queue_pages (good_id, first_rank);
