-- Puts `bench.rows` goods into the running range 1 of activity 1, as if its start had been announced. Each has 10 units,
-- of which one is held by an order.

CREATE TEMPORARY TABLE item AS
SELECT id, 'sku-' || id AS sku_id, 'product-' || id AS product_id
FROM generate_series(1, current_setting('bench.rows')::integer) id;

INSERT INTO products (id, name) SELECT product_id, 'Kettle no. ' || id FROM item;
INSERT INTO skus (id, product_id, price, stock) SELECT sku_id, product_id, 19.90, 1000 FROM item;
INSERT INTO sku_announcements (sku_id, price, on_shelf, at, next_change_at)
SELECT sku_id, 9.90, true, r.starts_at, r.ends_at FROM item, ranges r;
INSERT INTO applications (activity_id, range_id, sku_id, product_id, by_seller, status, price, original_price, quantity,
                          limit_per_shopper, name, specs, tags, created_at)
SELECT 1, 1, sku_id, product_id, false, 'approved', 9.90, 19.90, 10, 1, 'Kettle no. ' || id, '[]', '{}', now() FROM item;
INSERT INTO lots (activity_id, product_id, last_order, next_expiry) SELECT 1, product_id, 1, r.ends_at FROM item, ranges r
ORDER BY item.id;
INSERT INTO goods (lot_id, id, range_id, sku_id, price, original_price, limit_per_shopper, quantity, remaining, reserved, last_order,
                   placed_orders, created_at)
SELECT id, id, 1, sku_id, 9.90, 19.90, 1, 10, 9, 1, 1, 1, now() FROM item;
INSERT INTO orders (activity_id, lot_id, good_id, number, created_at, expires_at, quantity, status, unit_price, shopper_id,
                    idempotency_key)
SELECT 1, item.id, item.id, 1, r.starts_at, r.ends_at, 1, 'reserved', 9.90, 'shopper-' || item.id, 'key' FROM item, ranges r;
INSERT INTO flagged_shoppers (shopper_id) SELECT 'bot-' || id FROM item;
