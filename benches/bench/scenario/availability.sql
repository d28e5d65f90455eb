-- A chain in ten groups, each of which carries every SKU. Every seller has a count of every SKU.
CREATE TEMPORARY VIEW chain AS
    SELECT n, 'seller-' || to_char(n, 'FM000000') AS id FROM generate_series(1, current_setting('bench.sellers')::int) n;
CREATE TEMPORARY VIEW goods_carried AS
    SELECT n, 'sku-' || to_char(n, 'FM000000') AS id FROM generate_series(1, current_setting('bench.skus')::int) n;

INSERT INTO sellers (id, name, type, storage, has_lists)
SELECT id, id, CASE WHEN n % 5 = 0 THEN 'marketplace' ELSE 'self_operated' END::seller_type,
       CASE WHEN n % 4 = 0 THEN '{ambient}' ELSE '{ambient,chilled}' END::storage_kind[], true
FROM chain;

INSERT INTO seller_groups
SELECT 'group-' || n, 'Group ' || n, CASE WHEN n % 5 = 0 THEN 'marketplace' ELSE 'self_operated' END::seller_type,
       true, n % 2 = 0
FROM generate_series(0, 9) n;

INSERT INTO group_members SELECT 'group-' || n % 10, id FROM chain;

INSERT INTO products (id, name, seller_id)
SELECT id, id, CASE WHEN n % 10 = 3 THEN 'seller-000005' END FROM goods_carried;

INSERT INTO skus (id, product_id, price, stock, trial, storage, has_supplier, blocked_seller_ids, components)
SELECT id, id, 10, 100, n % 20 = 1, CASE WHEN n % 10 = 2 THEN 'chilled' ELSE 'ambient' END::storage_kind, n % 20 <> 4,
       CASE WHEN n % 100 = 7 THEN '{seller-000001}' ELSE '{}' END::text[],
       CASE WHEN n % 50 = 0 THEN jsonb_build_array(
           jsonb_build_object('sku_id', lag(id, 1) OVER (ORDER BY n), 'quantity', 2),
           jsonb_build_object('sku_id', lag(id, 2) OVER (ORDER BY n), 'quantity', 1)
       ) ELSE '[]' END
FROM goods_carried;

INSERT INTO assortments SELECT s.id, g.id FROM skus s, seller_groups g;

-- Seller by seller, as counts arrive. One in five is zero.
INSERT INTO seller_stocks (as_of, stock, sku_id, seller_id)
SELECT '2020-01-01', (abs(hashtext(c.id || s.id)::bigint) % 5), s.id, c.id
FROM sellers c CROSS JOIN LATERAL (SELECT id FROM skus WHERE c.id IS NOT NULL OFFSET 0) s;
