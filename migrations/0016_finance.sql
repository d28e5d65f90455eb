-- Finance and privacy: the times of an order's transitions, sales per interval, erasure, and sellers' uploads.

-- A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);

    ALTER TABLE orders
        ADD confirmed_at timestamptz,
        -- When its hold was cancelled or expired.
        ADD released_at timestamptz;

    -- The digest of the original `body`, if an erasure has rewritten it. Event ids are derived from the digest.
    ALTER TABLE events ADD original_digest text;

    -- Incremented when a pending application's values change, so that an approval can name what was reviewed.
    ALTER TABLE applications ADD revision integer NOT NULL DEFAULT 1;

    -- Copies of two immutable columns of the application, so that sorts and reports over many goods need no join.
    ALTER TABLE goods ADD seller_id text COLLATE "C", ADD original_price numeric;
    UPDATE goods g SET seller_id = a.seller_id, original_price = a.original_price FROM applications a WHERE a.id = g.id;
    -- The price in trillionths of the original price. Dividing would take most of the time of a sort by discount.
    ALTER TABLE goods ADD price_ratio bigint
        GENERATED ALWAYS AS (coalesce(price * 1e12 / nullif(original_price, 0), 1e12)::bigint) STORED;
END $$;

-- Stored orders take those times from the events that are still retained. A line of `body` that does not start with
-- a brace names the type of the events that follow it.
DO $$
DECLARE
    batch record;
BEGIN
    FOR batch IN
        WITH lines AS MATERIALIZED (
            SELECT occurred_at, line,
                   max(ARRAY[lpad(number::text, 10, '0'), split_part(line, ' ', 1)]) FILTER (WHERE line NOT LIKE '{%')
                       OVER (PARTITION BY lot_id, id ORDER BY number) AS run
            FROM events, unnest(string_to_array(body, E'\n')) WITH ORDINALITY body_line (line, number)
            WHERE body LIKE '%order.confirmed {%' OR body LIKE '%order.cancelled {%'
        ), transitions AS (
            SELECT row_number() OVER () / 100000 AS batch_number, occurred_at, run[2] AS event_type,
                   string_to_array(line::json ->> 'orderId', '-')::bigint[] AS order_id
            FROM lines
            WHERE line LIKE '{%' AND run[2] IN ('order.confirmed', 'order.cancelled')
        )
        SELECT array_agg(order_id[1]) AS lot_ids, array_agg(order_id[2]) AS numbers,
               array_agg(CASE event_type WHEN 'order.confirmed' THEN occurred_at END) AS confirmation_times,
               array_agg(CASE event_type WHEN 'order.cancelled' THEN occurred_at END) AS cancellation_times
        FROM transitions GROUP BY batch_number
    LOOP
        UPDATE orders o SET confirmed_at = input.confirmed_at, released_at = input.released_at
        FROM unnest(batch.lot_ids, batch.numbers, batch.confirmation_times, batch.cancellation_times)
             input (lot_id, number, confirmed_at, released_at)
        WHERE (o.lot_id, o.number) = (input.lot_id, input.number);
    END LOOP;
END $$;

-- Sums of order events and of rejected purchases. `units` and `revenue` are net of refunds.
CREATE TABLE good_sales_by_minute (
    good_id     bigint NOT NULL,
    starts_at   timestamptz NOT NULL,
    orders      bigint NOT NULL,
    paid_orders bigint NOT NULL,
    units       bigint NOT NULL,
    rejections  bigint NOT NULL,
    revenue     numeric NOT NULL,
    PRIMARY KEY (good_id, starts_at)
) WITH (fillfactor = 70);

CREATE TABLE range_sales_by_second (
    range_id    bigint NOT NULL,
    starts_at   timestamptz NOT NULL,
    orders      bigint NOT NULL,
    paid_orders bigint NOT NULL,
    units       bigint NOT NULL,
    rejections  bigint NOT NULL,
    revenue     numeric NOT NULL,
    PRIMARY KEY (range_id, starts_at)
);

-- The last event that those tables include. Its row is the lock of whoever writes them.
CREATE TABLE sales_cursor (
    only_row      boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    last_sequence bigint NOT NULL DEFAULT 0
);
INSERT INTO sales_cursor DEFAULT VALUES;

-- Null for an operator's upload.
ALTER TABLE imports ADD seller_id text COLLATE "C";
CREATE INDEX ON imports (seller_id, id) WHERE seller_id IS NOT NULL;
