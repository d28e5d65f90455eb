-- The purchase path: stock allocation per SKU, partial refunds, waitlist positions, and the statement that stores a batch.

-- A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);

    -- Every change to a lot or its goods increments `version`. `settings_version` is incremented too if the change is not a
    -- batch's: it may concern the goods' ranges, activity, SKUs or prices.
    ALTER TABLE lots RENAME locks TO version;
    ALTER TABLE lots RENAME swept_through TO expired_through;
    ALTER TABLE lots ADD settings_version bigint NOT NULL DEFAULT 0;

    ALTER TABLE goods
        -- What the units that are paid for and not refunded were charged.
        ADD revenue numeric NOT NULL DEFAULT 0,
        -- Units sold since the SKU's stock was last synced, which that stock still includes, and a number for that sync.
        ADD sold_since_sync integer NOT NULL DEFAULT 0,
        ADD sync_number integer NOT NULL DEFAULT 0,
        -- The SKU's stock does not cover its holds, so units that are released do not go back on sale.
        ADD is_overcommitted boolean NOT NULL DEFAULT false,
        -- Its range has ended, and its free units are available to the SKU's other goods.
        ADD is_deallocated boolean NOT NULL DEFAULT false,
        -- When the SKU's stock must be allocated again. The epoch means that the good's free units are not yet checked
        -- against the SKU's other goods.
        ADD reallocate_at timestamptz,
        -- Waitlist tickets count up from 1. Allocation has removed `served_tickets` entries, all up to `head_ticket`.
        ADD last_ticket integer NOT NULL DEFAULT 0,
        ADD head_ticket integer NOT NULL DEFAULT 0,
        ADD served_tickets integer NOT NULL DEFAULT 0;
    CREATE INDEX ON goods (reallocate_at) WHERE reallocate_at IS NOT NULL;

    -- `reopens_at` is now by the business clock, like every other time. Until a good's first allocation, no unit that is
    -- released goes back on sale.
    UPDATE goods
    SET revenue = (sold - written_off) * price, last_ticket = waiting, reopens_at = NULL,
        is_overcommitted = phase <> 'settled',
        reallocate_at = CASE WHEN phase <> 'settled' THEN 'epoch'::timestamptz END
    WHERE sold > 0 OR phase <> 'settled';

    -- The shortfall that an operator gave up by taking units back.
    ALTER TABLE adjustments ADD forfeited_units integer NOT NULL DEFAULT 0;

    ALTER TABLE orders
        ADD refunded_quantity integer NOT NULL DEFAULT 0,
        ADD restocked_quantity integer NOT NULL DEFAULT 0,
        -- Its good's `sync_number` when it was confirmed.
        ADD sync_number integer,
        ADD is_cancelled_by_service boolean NOT NULL DEFAULT false,
        -- Refunds with an idempotency key, and references of rejected payments.
        ADD payment_log jsonb;
    UPDATE orders SET refunded_quantity = quantity, restocked_quantity = CASE WHEN restocked THEN quantity ELSE 0 END
    WHERE status = 'refunded';
    ALTER TABLE orders DROP restocked;

    -- The good leads the primary key, so that a lookup by shopper and lot has only one index to choose.
    ALTER TABLE waitlist DROP CONSTRAINT waitlist_pkey;
    ALTER TABLE waitlist RENAME ticket TO global_ticket;
    ALTER TABLE waitlist ADD ticket integer;
    UPDATE waitlist w SET ticket = numbered.ticket
    FROM (
        SELECT shopper_id, lot_id, good_id, row_number() OVER (PARTITION BY lot_id, good_id ORDER BY global_ticket) AS ticket
        FROM waitlist
    ) numbered
    WHERE (w.shopper_id, w.lot_id, w.good_id) = (numbered.shopper_id, numbered.lot_id, numbered.good_id);
    ALTER TABLE waitlist DROP global_ticket;
    ALTER TABLE waitlist ALTER ticket SET NOT NULL;
    ALTER TABLE waitlist ADD CONSTRAINT waitlist_pkey PRIMARY KEY (good_id, ticket, lot_id);
END $$;

-- For each good, a Fenwick tree over the tickets of shoppers who left its waitlist.
CREATE TABLE waitlist_departures (
    lot_id          bigint NOT NULL,
    good_id         bigint NOT NULL,
    node            integer NOT NULL,
    departure_count integer NOT NULL,
    PRIMARY KEY (good_id, node, lot_id)
);
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        IF EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'lots'::regclass) THEN
            PERFORM create_distributed_table('waitlist_departures', 'lot_id', colocate_with => 'lots');
        END IF;
    END IF;
END $$;

-- Stores what a batch decided. It holds no rule; it is a function so that Postgres keeps its plans.
--
-- With `guard_time` the caller holds no lock: nothing is written, and null is returned, unless every lot is unlocked
-- and at its version, the clock is close to `guard_time`, and the server is the one that the lots were read from.
--
-- Lots and goods are addressed by `ctid`, and the new ones are returned. While an old snapshot keeps dead versions of
-- a hot row, an index scan would visit all of them. `id + 0` keeps the planner from choosing the index.
CREATE FUNCTION write_order_batch(
    batch_time timestamptz, guard_time timestamptz, server_started_at timestamptz,

    lot_id bigint[], lot_row tid[], lot_version bigint[], lot_is_changed boolean[], lot_last_order integer[],
    lot_expired_through integer[], lot_next_expiry timestamptz[],

    good_id bigint[], good_row tid[], good_remaining integer[], good_reserved integer[],
    good_sold integer[], good_short integer[], good_last_order integer[], good_placed_orders integer[],
    good_paid_orders integer[], good_written_off integer[], good_revenue numeric[], good_sold_since_sync integer[],
    good_sync_number integer[], good_waiting integer[], good_last_ticket integer[], good_head_ticket integer[],
    good_served_tickets integer[], good_paused boolean[], good_is_overcommitted boolean[], good_is_deallocated boolean[],
    good_phase good_phase[], good_reopens_at timestamptz[], good_sold_out_at timestamptz[],
    good_closed_at timestamptz[], good_reallocate_at timestamptz[],

    order_lot_id bigint[], order_number integer[], order_activity_id bigint[], order_good_id bigint[],
    order_shopper_id text[], order_idempotency_key text[], order_quantity integer[], order_unit_price numeric[],
    order_hold_seconds integer[],

    event_lot_id bigint[], event_count integer[], event_body text[],

    OUT written_lot_ids bigint[], OUT written_lot_rows text[], OUT written_good_ids bigint[], OUT written_good_rows text[]
)
LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    row_count bigint;
BEGIN
    -- Citus cannot keep a plan over several shards. Without it, `on_shards_of` is always true.
    IF on_shards_of('{}', 0) THEN
        PERFORM set_config('plan_cache_mode', 'force_generic_plan', true);
    END IF;

    IF guard_time IS NOT NULL THEN
        PERFORM FROM unnest(lot_id, lot_row, lot_version) n (id, row_id, version)
        JOIN lots l ON l.ctid = n.row_id AND l.id + 0 = n.id AND l.version = n.version
        WHERE clock_timestamp() BETWEEN guard_time - interval '50 ms' AND guard_time + interval '1 s'
          AND pg_postmaster_start_time() = server_started_at
        FOR NO KEY UPDATE OF l SKIP LOCKED;
        GET DIAGNOSTICS row_count = ROW_COUNT;
        IF row_count <> cardinality(lot_id) THEN
            PERFORM set_config('synchronous_commit', 'off', true);
            RETURN;
        ELSIF cardinality(order_number) = 0 THEN
            -- Only locks, which need not reach the disk.
            PERFORM set_config('synchronous_commit', 'off', true);
        ELSIF current_setting('synchronous_commit') = 'off' THEN
            PERFORM set_config('synchronous_commit', 'on', true);
        END IF;
    END IF;

    -- A fetch by `ctid` never prunes its page, so the page would fill up and each update would also write every index.
    -- A range scan prunes. One lot alone fills its page too slowly for that to pay.
    IF cardinality(lot_id) > 1 AND on_shards_of('{}', 0) THEN
        PERFORM FROM unnest(lot_row) row_id, LATERAL (SELECT FROM lots WHERE ctid BETWEEN row_id AND row_id OFFSET 0) l
        UNION ALL
        SELECT FROM unnest(good_row) row_id, LATERAL (SELECT FROM goods WHERE ctid BETWEEN row_id AND row_id OFFSET 0) g;
    END IF;

    -- Subscripts cost less than `unnest`, which copies each array into a tuple store. Outside a subquery of their own,
    -- they crash Citus 13.2.
    WITH written_lots AS (
        UPDATE lots l
        SET version = n.version + 1, last_order = n.last_order, expired_through = n.expired_through,
            next_expiry = n.next_expiry
        FROM (
            SELECT lot_id[i] AS id, lot_row[i] AS row_id, lot_version[i] AS version, lot_is_changed[i] AS is_changed,
                   lot_last_order[i] AS last_order, lot_expired_through[i] AS expired_through,
                   lot_next_expiry[i] AS next_expiry
            FROM generate_series(1, cardinality(lot_id)) i
        ) n
        WHERE n.is_changed AND l.ctid = n.row_id AND l.id + 0 = n.id AND on_shards_of(lot_id, l.id)
        RETURNING l.id, l.ctid::text AS row_id
    ), written_goods AS (
        UPDATE goods g
        SET version = g.version + 1, quantity = n.remaining + n.reserved + n.sold, remaining = n.remaining,
            reserved = n.reserved, sold = n.sold, short = n.short, last_order = n.last_order,
            placed_orders = n.placed_orders, paid_orders = n.paid_orders, written_off = n.written_off,
            revenue = n.revenue, sold_since_sync = n.sold_since_sync, sync_number = n.sync_number, waiting = n.waiting,
            last_ticket = n.last_ticket, head_ticket = n.head_ticket, served_tickets = n.served_tickets,
            paused = n.paused, is_overcommitted = n.is_overcommitted, is_deallocated = n.is_deallocated,
            phase = n.phase, reopens_at = n.reopens_at, sold_out_at = n.sold_out_at, closed_at = n.closed_at,
            reallocate_at = n.reallocate_at
        FROM (
            SELECT good_id[i] AS id, good_row[i] AS row_id, good_remaining[i] AS remaining,
                   good_reserved[i] AS reserved, good_sold[i] AS sold, good_short[i] AS short,
                   good_last_order[i] AS last_order, good_placed_orders[i] AS placed_orders,
                   good_paid_orders[i] AS paid_orders, good_written_off[i] AS written_off, good_revenue[i] AS revenue,
                   good_sold_since_sync[i] AS sold_since_sync, good_sync_number[i] AS sync_number,
                   good_waiting[i] AS waiting, good_last_ticket[i] AS last_ticket, good_head_ticket[i] AS head_ticket,
                   good_served_tickets[i] AS served_tickets, good_paused[i] AS paused,
                   good_is_overcommitted[i] AS is_overcommitted, good_is_deallocated[i] AS is_deallocated,
                   good_phase[i] AS phase, good_reopens_at[i] AS reopens_at, good_sold_out_at[i] AS sold_out_at,
                   good_closed_at[i] AS closed_at, good_reallocate_at[i] AS reallocate_at
            FROM generate_series(1, cardinality(good_id)) i
        ) n
        WHERE g.ctid = n.row_id AND g.id + 0 = n.id AND on_shards_of(lot_id, g.lot_id)
        RETURNING g.id, g.ctid::text AS row_id
    ), new_orders AS (
        INSERT INTO orders (
            created_at, status, lot_id, number, activity_id, good_id, shopper_id, idempotency_key, quantity, unit_price,
            expires_at)
        SELECT batch_time, 'reserved', n.lot, n.number, n.activity, n.good, n.shopper, n.key, n.quantity, n.unit_price,
               batch_time + make_interval(secs => n.hold_seconds)
        FROM (
            SELECT order_lot_id[i] AS lot, order_number[i] AS number, order_activity_id[i] AS activity,
                   order_good_id[i] AS good, order_shopper_id[i] AS shopper, order_idempotency_key[i] AS key,
                   order_quantity[i] AS quantity, order_unit_price[i] AS unit_price,
                   order_hold_seconds[i] AS hold_seconds
            FROM generate_series(1, cardinality(order_lot_id)) i
        ) n
    ), new_events AS (
        INSERT INTO events (occurred_at, lot_id, count, body)
        SELECT batch_time, * FROM unnest(event_lot_id, event_count, event_body)
    )
    SELECT * INTO written_lot_ids, written_lot_rows, written_good_ids, written_good_rows
    FROM (SELECT coalesce(array_agg(id), '{}') AS ids, coalesce(array_agg(row_id), '{}') AS row_ids FROM written_lots) l,
         (SELECT coalesce(array_agg(id), '{}') AS ids, coalesce(array_agg(row_id), '{}') AS row_ids FROM written_goods) g;

    IF cardinality(written_good_ids) <> cardinality(good_id)
        OR cardinality(written_lot_ids) <> cardinality(array_positions(lot_is_changed, true))
    THEN
        RAISE serialization_failure USING MESSAGE = format('a row of lots %s changed without its lock', lot_id);
    END IF;
END
$$;
