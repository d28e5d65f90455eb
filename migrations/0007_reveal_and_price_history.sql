-- Before `reveal_at`, only operators, the service and a good's seller can read an activity's goods. The default keeps
-- stored activities visible.
ALTER TABLE activities ADD reveal_at timestamptz NOT NULL DEFAULT 'epoch';

-- A rule of weight 0 is a former state of the SKU, which now includes whether shoppers could buy it.
ALTER TABLE price_rules
    ADD listed       boolean NOT NULL DEFAULT true,
    ADD discontinued boolean NOT NULL DEFAULT false;
-- It is unknown when a stored SKU left the shelf, so it counts as listed until its last event.
INSERT INTO price_rules (sku_id, price, weight, starts_at, ends_at, set_at, retired)
SELECT s.id, s.price, 0, coalesce(former.ends_at, 'epoch'), a.at, coalesce(former.ends_at, 'epoch'), true
FROM skus s
JOIN sku_announcements a ON a.sku_id = s.id
LEFT JOIN (SELECT sku_id, max(ends_at) AS ends_at FROM price_rules WHERE weight = 0 GROUP BY sku_id) former
    ON former.sku_id = s.id
WHERE (s.discontinued OR NOT s.listed) AND a.at > coalesce(former.ends_at, 'epoch');

-- When the good was last paused or lost its last free unit. It is read only while the good is paused or has none.
ALTER TABLE goods ADD closed_at timestamptz;
UPDATE goods g SET closed_at = r.ends_at
FROM ranges r
WHERE r.id = g.range_id AND g.remaining = 0 AND g.sold_out_at IS NOT NULL;
UPDATE goods g SET closed_at = pause.at
FROM (
    SELECT id::bigint, max(at) AS at
    FROM (SELECT unnest(subject_ids) AS id, at FROM audit_entries WHERE action = 'promotion_good.paused') entry
    GROUP BY 1
) pause
WHERE g.id = pause.id AND g.paused AND (g.remaining > 0 OR g.sold_out_at IS NOT NULL);
