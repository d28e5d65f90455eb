-- `bench.rows` rows in every table that grows, laid out to be hard on an index: activity 1 and its range 1 hold nearly
-- everything, seller 1 and good 1 have half, and whatever a rare filter asks for lies at the far end of its list.
-- Range 2 is activity 1's last 100 goods. Activity 2 has 100 goods, in range 3.

CREATE TEMPORARY TABLE item AS
SELECT id, 'sku-' || id AS sku_id, 'product-' || id AS product_id, 'Kettle no. ' || id AS name,
       CASE WHEN id > size - 100 THEN 2 ELSE 1 END AS activity_id,
       CASE WHEN id > size - 100 THEN 3 WHEN id > size - 200 THEN 2 ELSE 1 END AS range_id,
       'seller-' || CASE WHEN id > size - 200 THEN 'rare' WHEN id > size / 2 THEN (id / 10)::text ELSE '1' END AS seller_id,
       id <= size / 2 AS is_early, size - id AS from_end
FROM (SELECT current_setting('bench.rows')::integer AS size) shop, generate_series(1, size) id;

INSERT INTO activities (name, day, time_zone, starts_at, ends_at, hold_seconds, hides_other_skus, released_at)
SELECT 'Sale ' || id, day, 'UTC', day::timestamp AT TIME ZONE 'UTC', (day + 1)::timestamp AT TIME ZONE 'UTC', 900, false, now()
FROM generate_series(1, 1000) id, LATERAL (SELECT current_date + 2 + id AS day) d
ORDER BY id;
INSERT INTO ranges (activity_id, hour, end_hour, starts_at, ends_at)
SELECT id, hour, 24, starts_at + hour * interval '1 hour', ends_at
FROM (VALUES (1, 0), (1, 12), (2, 0)) slot (id, hour) JOIN activities USING (id)
ORDER BY id, hour;

INSERT INTO sellers (id, name, has_lists) VALUES ('seller-rare', 'Rare', false), ('store', 'Store', true);
INSERT INTO sellers (id, name) SELECT 'seller-' || id, 'Seller ' || id FROM item;
INSERT INTO products (id, name, seller_id) SELECT product_id, name, seller_id FROM item;
INSERT INTO skus (id, product_id, price, stock) SELECT sku_id, product_id, 19.90, 1000 FROM item;

INSERT INTO applications (activity_id, range_id, sku_id, product_id, seller_id, by_seller, status, reject_reason, price,
                          original_price, quantity, limit_per_shopper, name, specs, tags, created_at)
SELECT activity_id, range_id, sku_id, product_id, seller_id, true, status::application_status,
       CASE status WHEN 'rejected' THEN 'Too dear' END, 9.90, 19.90, 10, 1, name, '[]',
       ARRAY[CASE WHEN from_end BETWEEN 200 AND 224 THEN 'rare' ELSE 'hot' END], now()
FROM (
    SELECT activity_id, range_id, sku_id, product_id, seller_id, name, from_end, 'approved' AS status FROM item
    UNION ALL
    SELECT 1, 2, sku_id, product_id, seller_id, name, from_end, (ARRAY['pending', 'rejected', 'withdrawn'])[id % 3 + 1]
    FROM item WHERE from_end < 75
) entered;
INSERT INTO lots (activity_id, product_id, last_order)
SELECT activity_id, product_id, CASE WHEN id = 1 THEN (id + from_end) / 2 WHEN is_early THEN 0 ELSE 1 END FROM item;
INSERT INTO goods (lot_id, id, range_id, sku_id, seller_id, price, original_price, limit_per_shopper, quantity, remaining, sold,
                   created_at)
SELECT id, id, range_id, sku_id, seller_id, 9.90, 19.90, 1, 10, 10 - sold, sold, now()
FROM item, LATERAL (SELECT CASE WHEN from_end BETWEEN 200 AND 224 THEN 10 ELSE 1 END AS sold) s;

INSERT INTO orders (activity_id, lot_id, good_id, number, created_at, confirmed_at, expires_at, quantity, status, unit_price,
                    shopper_id, idempotency_key)
SELECT activity_id, good_id, good_id, CASE WHEN is_early THEN item.id ELSE 1 END, created_at, created_at, created_at, 1,
       CASE WHEN item.id <= 25 THEN 'refunded' ELSE 'confirmed' END::order_status, 9.90, 'shopper-' || item.id / 25,
       'cart-' || item.id
FROM item JOIN activities v ON v.id = activity_id,
     LATERAL (SELECT CASE WHEN is_early THEN 1 ELSE item.id END AS good_id, starts_at + item.id * interval '40 ms' AS created_at) g
ORDER BY item.id;
INSERT INTO good_sales_by_minute (good_id, starts_at, orders, paid_orders, units, rejections, revenue)
SELECT item.id, starts_at + item.id % 1440 * interval '1 minute', 1, 1, 1, 0, 9.90
FROM item JOIN activities v ON v.id = activity_id ORDER BY item.id;
INSERT INTO range_sales_by_second (range_id, starts_at, orders, paid_orders, units, rejections, revenue)
SELECT range_id, starts_at + item.id * interval '1 second', 1, 1, 1, 0, 9.90
FROM item JOIN activities v ON v.id = activity_id ORDER BY item.id;

INSERT INTO events (lot_id, occurred_at, sequence, count, body)
SELECT 0, now() + interval '1 day', id, 1, E'application.approved {}\n{"applicationId":"' || id || E'"}\n' FROM item;
UPDATE feed SET last_sequence = current_setting('bench.rows')::integer;
UPDATE sales_cursor SET last_sequence = current_setting('bench.rows')::integer;
INSERT INTO audit_entries (at, actor_id, actor_role, action, subject_type, subject_ids, detail)
SELECT now(), CASE WHEN id <= 25 THEN 'rare' ELSE 'operator' END, 'operator', kind || '.updated', kind,
       ARRAY[(id / 25)::text], 'null'
FROM item, LATERAL (SELECT CASE WHEN id <= 25 THEN 'activity' ELSE 'application' END AS kind) k;

INSERT INTO imports (kind, activity_id, dry_run, skip_invalid_rows, operator_id, created_at, finished_at, status, seller_id)
SELECT 'nominations', CASE WHEN id <= 25 THEN 2 ELSE 1 END, true, false, 'operator', now(), now(), 'failed',
       CASE WHEN id <= 25 THEN 'seller-rare' END
FROM item;
INSERT INTO import_problems (import_id, row, position, code, message) SELECT 1, id, 0, '"INVALID"', 'No price.' FROM item;
INSERT INTO import_changes (import_id, row, sku_id, description) SELECT 1, id, sku_id, 'New' FROM item;

INSERT INTO seller_groups (id, name, type, active, accepts_trials)
SELECT 'group-' || id, 'Group ' || id, 'marketplace', true, false FROM generate_series(1, 1000) id;
INSERT INTO group_members (group_id, seller_id) VALUES ('group-1', 'store');
INSERT INTO assortments (sku_id, group_id) SELECT sku_id, 'group-1' FROM item;
INSERT INTO seller_stocks (as_of, stock, sku_id, seller_id) SELECT now(), 5, sku_id, 'store' FROM item;
INSERT INTO availability_syncs (cause, created_at, finished_at) SELECT 'request', now(), now() FROM generate_series(1, 1000);
INSERT INTO stale_lists DEFAULT VALUES;

INSERT INTO strategies (name, mode) SELECT 'Strategy ' || id, 'single' FROM generate_series(1, 1000) id;
INSERT INTO audience_trees (name, nodes) SELECT name, '[]' FROM strategies;
INSERT INTO lotteries (strategy_id, name, status, starts_at, ends_at, total_draws, draws_per_shopper, earned_by_orders, finished)
SELECT id, name, 'closed', now() - interval '1 day', now(), 1000000, 25, false, true FROM strategies ORDER BY id;
INSERT INTO flagged_shoppers SELECT 'shopper-' || id FROM item;
INSERT INTO draws (strategy_id, lottery_id, created_at, number, prize_number, award_status, requests, shopper_id,
                   idempotency_key, prizes_out)
SELECT 1, 1, now(), id, 1, CASE WHEN id <= 25 THEN 'revoked' ELSE 'delivered' END::award_status, 0,
       'shopper-' || id / 25, 'draw-' || id, ''
FROM item;
