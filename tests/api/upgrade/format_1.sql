-- A database of format 1 (migrations 0001 to 0006), as Doorbuster 0.1.0 wrote it through its API. The server was killed
-- at 10:30 on 2031-11-11 in Asia/Shanghai. This is the output of `pg_dump --data-only`, except that jobs are added by
-- the queue's own function, and that times of the real clock are moved to 2020. Never regenerate it with a later version.
INSERT INTO _sqlx_migrations (version, description, installed_on, success, checksum, execution_time) VALUES
	(1, 'sale', '2020-01-07 14:53:31.105555+00', true, '\xe13df28ef62a8115b62e4f657fd55740b5303ae463fc0924fe8598d84c6c257293105e914ed2b07a55745d4e6b6a3c09', 67565515),
	(2, 'operations', '2020-01-07 14:53:31.174063+00', true, '\xacd18a5f74ce46070d0ff63cc08ba3837bd365cf0bfc212f39c5432189b13831c0a46a467327c8755c3fca5a7169e165', 20976033),
	(3, 'imports', '2020-01-07 14:53:31.19633+00', true, '\x95d6557787e35c152fac72dd62f3863bedc77bfffc08f1da70494f10537a0c7aa5a991dbc1fa5928e3ba08bea67538a7', 48550769),
	(4, 'availability', '2020-01-07 14:53:31.244896+00', true, '\x159c9fdce6b4b2796262416be26be9ac69b479e101aba9c494989395f7d1841e4e86d5b761082fc38502a676c86e4242', 35253645),
	(5, 'lottery', '2020-01-07 14:53:31.2808+00', true, '\x75e60c200d4fdfd7d48f0394432487ff2ecdf27c02a588d22d84530fa087112a7570fcef1bb2b912255f572187366b7a', 32132884),
	(6, 'shards', '2020-01-07 14:53:31.313459+00', true, '\xf325bf6d3125d851db0a52cb6731209d4c80168e869aa238a0023403792225359b9a30f1dfced7e4f6bde1452a1bec1c', 864501);
INSERT INTO activities (id, name, day, time_zone, starts_at, ends_at, apply_deadline, rules, hold_seconds, hides_other_skus, released_at, deleted) OVERRIDING SYSTEM VALUE VALUES
	(1, 'Sale of 2031-11-10', '2031-11-10', 'Asia/Shanghai', '2031-11-09 16:00:00+00', '2031-11-10 16:00:00+00', NULL, NULL, 900, false, '2031-11-10 02:30:04.279961+00', false),
	(2, 'Sale of 2031-11-11', '2031-11-11', 'Asia/Shanghai', '2031-11-10 16:00:00+00', '2031-11-11 16:00:00+00', '2031-11-10 12:00:00+00', 'One each.', 900, false, '2031-11-10 02:30:04.980476+00', false),
	(3, 'Sale of 2031-11-25', '2031-11-25', 'Asia/Shanghai', '2031-11-24 16:00:00+00', '2031-11-25 16:00:00+00', NULL, NULL, 900, false, '2031-11-10 02:30:05.780348+00', false),
	(4, 'Sale of 2031-11-26', '2031-11-26', 'Asia/Shanghai', '2031-11-25 16:00:00+00', '2031-11-26 16:00:00+00', NULL, NULL, 900, false, NULL, false);
INSERT INTO adjustments (lot_id, good_id, idempotency_key, units, reason) VALUES
	(3, 3, 'recount', 2, 'Recounted');
INSERT INTO applications (id, activity_id, range_id, sku_id, product_id, seller_id, by_seller, status, reject_reason, price, original_price, quantity, limit_per_shopper, name, image_url, specs, tags, created_at) OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 1, 'lamp', 'lamp', NULL, false, 'approved', NULL, 30.00, 100.00, 1, 1, 'Lamp', NULL, '[]', '{home}', '2031-11-10 02:30:04.332622+00'),
	(2, 1, 2, 'mug', 'mug', NULL, false, 'approved', NULL, 1.00, 100.00, 5, 1, 'Mug', NULL, '[]', '{home}', '2031-11-10 02:30:04.694718+00'),
	(3, 2, 3, 'kettle-red', 'kettle', 'acme', true, 'approved', NULL, 9.90, 100.00, 10, 2, 'Kettle', 'https://shop.example/kettle.png', '[{"name": "Colour", "value": "Red"}]', '{home}', '2031-11-10 02:30:05.085836+00'),
	(4, 2, 3, 'lamp', 'lamp', NULL, false, 'approved', NULL, 9.90, 100.00, 1, 1, 'Lamp', NULL, '[]', '{home}', '2031-11-10 02:30:05.216241+00'),
	(5, 2, 3, 'toaster', 'toaster', 'acme', false, 'approved', NULL, 9.90, 100.00, 5, 1, 'Toaster', NULL, '[]', '{home}', '2031-11-10 02:30:05.327057+00'),
	(6, 2, 4, 'mug', 'mug', NULL, false, 'approved', NULL, 50.00, 100.00, 5, 1, 'Mug', NULL, '[]', '{home}', '2031-11-10 02:30:05.447306+00'),
	(7, 2, 3, 'kettle-blue', 'kettle', 'acme', false, 'withdrawn', NULL, 9.90, 100.00, 5, 2, 'Kettle', 'https://shop.example/kettle.png', '[]', '{home}', '2031-11-10 02:30:05.54304+00'),
	(8, 2, 3, 'kettle-blue', 'kettle', 'acme', true, 'pending', NULL, 9.90, 100.00, 5, 2, 'Kettle', 'https://shop.example/kettle.png', '[]', '{home}', '2031-11-10 02:30:05.623887+00'),
	(9, 2, 3, 'voucher', 'voucher', NULL, false, 'rejected', 'Too dear', 9.90, 100.00, 5, 1, 'Voucher', NULL, '[]', '{home}', '2031-11-10 02:30:05.671948+00'),
	(10, 4, 7, 'toaster', 'toaster', 'acme', false, 'approved', NULL, 9.90, 100.00, 5, 1, 'Toaster', NULL, '[]', '{home}', '2031-11-10 02:30:05.843486+00'),
	(11, 3, 5, 'pan', 'pan', NULL, false, 'approved', NULL, 19.90, 40.00, 20, 1, 'Pan', NULL, '[]', '{kitchen}', '2031-11-10 02:30:06.507901+00'),
	(12, 3, 6, 'voucher', 'voucher', NULL, false, 'approved', NULL, 5.00, 100.00, 3, 1, 'Voucher', NULL, '[]', '{}', '2031-11-10 02:30:06.507901+00');
INSERT INTO assortments (sku_id, group_id) VALUES
	('lamp', 'chain'),
	('mug', 'chain');
INSERT INTO audit_entries (id, at, actor_id, actor_role, action, subject_type, subject_ids, detail) OVERRIDING SYSTEM VALUE VALUES
	(1, '2031-11-10 02:30:04.083389+00', 'host', 'service', 'seller_group.changed', 'seller_group', '{chain}', 'null'),
	(2, '2031-11-10 02:30:04.179569+00', 'host', 'service', 'seller_group.assortment_changed', 'seller_group', '{chain}', '{"add": ["lamp", "mug"], "remove": []}'),
	(3, '2031-11-10 02:30:04.263567+00', 'olga', 'operator', 'activity.created', 'activity', '{1}', '{"day": "2031-11-10", "name": "Sale of 2031-11-10", "rules": null, "ranges": [{"hour": 10, "endHour": 12}, {"hour": 14, "endHour": 24}], "holdSeconds": 900, "applyDeadline": null, "hidesOtherSkus": false}'),
	(4, '2031-11-10 02:30:04.279961+00', 'olga', 'operator', 'activity.released', 'activity', '{1}', 'null'),
	(5, '2031-11-10 02:30:04.332622+00', 'olga', 'operator', 'application.submitted', 'application', '{1}', '{"activityId": "1"}'),
	(6, '2031-11-10 02:30:04.431128+00', 'olga', 'operator', 'application.approved', 'application', '{1}', 'null'),
	(7, '2031-11-10 02:30:04.694718+00', 'olga', 'operator', 'application.submitted', 'application', '{2}', '{"activityId": "1"}'),
	(8, '2031-11-10 02:30:04.732502+00', 'olga', 'operator', 'application.approved', 'application', '{2}', 'null'),
	(9, '2031-11-10 02:30:04.831738+00', 'olga', 'operator', 'promotion_good.paused', 'promotion_good', '{2}', 'null'),
	(10, '2031-11-10 02:30:04.972966+00', 'olga', 'operator', 'activity.created', 'activity', '{2}', '{"day": "2031-11-11", "name": "Sale of 2031-11-11", "rules": "One each.", "ranges": [{"hour": 10, "endHour": 12}, {"hour": 14, "endHour": 24}], "holdSeconds": 900, "applyDeadline": "2031-11-10T12:00:00Z", "hidesOtherSkus": false}'),
	(11, '2031-11-10 02:30:04.980476+00', 'olga', 'operator', 'activity.released', 'activity', '{2}', 'null'),
	(12, '2031-11-10 02:30:05.085836+00', 'clerk', 'seller', 'application.submitted', 'application', '{3}', '{"activityId": "2"}'),
	(13, '2031-11-10 02:30:05.135711+00', 'olga', 'operator', 'application.approved', 'application', '{3}', 'null'),
	(14, '2031-11-10 02:30:05.216241+00', 'olga', 'operator', 'application.submitted', 'application', '{4}', '{"activityId": "2"}'),
	(15, '2031-11-10 02:30:05.248396+00', 'olga', 'operator', 'application.approved', 'application', '{4}', 'null'),
	(16, '2031-11-10 02:30:05.327057+00', 'olga', 'operator', 'application.submitted', 'application', '{5}', '{"activityId": "2"}'),
	(17, '2031-11-10 02:30:05.367745+00', 'olga', 'operator', 'application.approved', 'application', '{5}', 'null'),
	(18, '2031-11-10 02:30:05.447306+00', 'olga', 'operator', 'application.submitted', 'application', '{6}', '{"activityId": "2"}'),
	(19, '2031-11-10 02:30:05.485069+00', 'olga', 'operator', 'application.approved', 'application', '{6}', 'null'),
	(20, '2031-11-10 02:30:05.54304+00', 'olga', 'operator', 'application.submitted', 'application', '{7}', '{"activityId": "2"}'),
	(21, '2031-11-10 02:30:05.588627+00', 'olga', 'operator', 'application.withdrawn', 'application', '{7}', 'null'),
	(22, '2031-11-10 02:30:05.623887+00', 'clerk', 'seller', 'application.submitted', 'application', '{8}', '{"activityId": "2"}'),
	(23, '2031-11-10 02:30:05.671948+00', 'olga', 'operator', 'application.submitted', 'application', '{9}', '{"activityId": "2"}'),
	(24, '2031-11-10 02:30:05.737537+00', 'olga', 'operator', 'application.rejected', 'application', '{9}', '{"reason": "Too dear"}'),
	(25, '2031-11-10 02:30:05.772766+00', 'olga', 'operator', 'activity.created', 'activity', '{3}', '{"day": "2031-11-25", "name": "Sale of 2031-11-25", "rules": null, "ranges": [{"hour": 10, "endHour": 12}, {"hour": 14, "endHour": 24}], "holdSeconds": 900, "applyDeadline": null, "hidesOtherSkus": false}'),
	(26, '2031-11-10 02:30:05.780348+00', 'olga', 'operator', 'activity.released', 'activity', '{3}', 'null'),
	(27, '2031-11-10 02:30:05.807565+00', 'olga', 'operator', 'activity.created', 'activity', '{4}', '{"day": "2031-11-26", "name": "Sale of 2031-11-26", "rules": null, "ranges": [{"hour": 10, "endHour": 12}, {"hour": 14, "endHour": 24}], "holdSeconds": 900, "applyDeadline": null, "hidesOtherSkus": false}'),
	(28, '2031-11-10 02:30:05.843486+00', 'olga', 'operator', 'application.submitted', 'application', '{10}', '{"activityId": "4"}'),
	(29, '2031-11-10 02:30:05.879056+00', 'olga', 'operator', 'application.approved', 'application', '{10}', 'null'),
	(30, '2031-11-10 02:30:06.14696+00', 'olga', 'operator', 'import.succeeded', 'import', '{1}', '{"kind": "CATALOG", "importId": "1", "rowsRead": 1, "activityId": null, "rowsApplied": 1, "rowsChecked": 1, "rowsCreated": 1, "rowsInvalid": 0, "rowsSkipped": 0, "rowsUpdated": 0, "rowsUnchanged": 0}'),
	(31, '2031-11-10 02:30:06.507901+00', 'olga', 'operator', 'application.submitted', 'application', '{11,12}', '{"activityId": "3"}'),
	(32, '2031-11-10 02:30:06.507901+00', 'olga', 'operator', 'application.approved', 'application', '{11,12}', 'null'),
	(33, '2031-11-10 02:30:06.607708+00', 'olga', 'operator', 'import.succeeded', 'import', '{2}', '{"kind": "SCHEDULE", "importId": "2", "rowsRead": 3, "activityId": "3", "rowsApplied": 2, "rowsChecked": 3, "rowsCreated": 2, "rowsInvalid": 1, "rowsSkipped": 0, "rowsUpdated": 0, "rowsUnchanged": 0}'),
	(34, '2031-11-10 02:30:07.110996+00', 'host', 'service', 'sku.repriced', 'sku', '{toaster}', 'null'),
	(35, '2031-11-10 02:30:07.183841+00', 'host', 'service', 'sku.price_rules_set', 'sku', '{kettle-blue}', '[{"price": "89.00", "endsAt": "2031-12-01T00:00:00Z", "weight": 10, "startsAt": "2031-11-01T00:00:00Z"}]'),
	(36, '2031-11-11 02:30:03.254794+00', 'olga', 'operator', 'strategy.created', 'strategy', '{1}', '{"mode": "OVERALL", "prizes": [{"id": "1-1", "name": "Code", "quantity": 3, "probability": "1"}]}'),
	(37, '2031-11-11 02:30:03.269053+00', 'olga', 'operator', 'lottery.created', 'lottery', '{1}', '{"name": "Codes", "endsAt": "2031-11-11T10:00:00Z", "startsAt": "2031-11-11T02:00:00Z", "strategyId": "1", "totalDraws": 100, "holdSeconds": null, "earnedByOrders": false, "drawsPerShopper": 1}'),
	(38, '2031-11-11 02:30:03.325067+00', 'olga', 'operator', 'lottery.submitted', 'lottery', '{1}', '{"reason": null}'),
	(39, '2031-11-11 02:30:03.3826+00', 'olga', 'operator', 'lottery.approved', 'lottery', '{1}', '{"reason": null}'),
	(41, '2031-11-11 02:30:03.4945+00', 'olga', 'operator', 'strategy.created', 'strategy', '{2}', '{"mode": "OVERALL", "prizes": [{"id": "2-1", "name": "Phone", "quantity": 9, "probability": "1"}]}'),
	(40, '2031-11-11 02:30:03.472448+00', 'clock', 'service', 'lottery.started', 'lottery', '{1}', '{"reason": null}'),
	(42, '2031-11-11 02:30:03.496632+00', 'olga', 'operator', 'lottery.created', 'lottery', '{2}', '{"name": "Phones", "endsAt": "2031-11-11T10:00:00Z", "startsAt": "2031-11-11T02:00:00Z", "strategyId": "2", "totalDraws": 100, "holdSeconds": 604800, "earnedByOrders": true, "drawsPerShopper": 0}'),
	(43, '2031-11-11 02:30:03.5811+00', 'olga', 'operator', 'lottery.submitted', 'lottery', '{2}', '{"reason": null}'),
	(44, '2031-11-11 02:30:03.670632+00', 'olga', 'operator', 'lottery.approved', 'lottery', '{2}', '{"reason": null}'),
	(45, '2031-11-11 02:30:03.785868+00', 'olga', 'operator', 'strategy.created', 'strategy', '{3}', '{"mode": "OVERALL", "prizes": [{"id": "3-1", "name": "Coupon", "quantity": 2, "probability": "1"}]}'),
	(46, '2031-11-11 02:30:03.786622+00', 'olga', 'operator', 'lottery.created', 'lottery', '{3}', '{"name": "Coupons", "endsAt": "2031-11-11T10:00:00Z", "startsAt": "2031-11-11T02:00:00Z", "strategyId": "3", "totalDraws": 100, "holdSeconds": null, "earnedByOrders": false, "drawsPerShopper": 1}'),
	(47, '2031-11-11 02:30:03.813227+00', 'clock', 'service', 'lottery.started', 'lottery', '{2}', '{"reason": null}'),
	(48, '2031-11-11 02:30:03.917282+00', 'olga', 'operator', 'lottery.submitted', 'lottery', '{3}', '{"reason": null}'),
	(49, '2031-11-11 02:30:03.97215+00', 'olga', 'operator', 'lottery.approved', 'lottery', '{3}', '{"reason": null}'),
	(50, '2031-11-11 02:30:04.15854+00', 'clock', 'service', 'lottery.started', 'lottery', '{3}', '{"reason": null}'),
	(51, '2031-11-11 02:30:04.405252+00', 'olga', 'operator', 'lottery.closed', 'lottery', '{3}', '{"reason": null}'),
	(52, '2031-11-11 02:30:04.460061+00', 'olga', 'operator', 'shopper.flagged', 'shopper', '{mallory}', 'null'),
	(53, '2031-11-11 02:30:05.107404+00', 'olga', 'operator', 'promotion_good.adjusted', 'promotion_good', '{3}', '{"by": 2, "reason": "Recounted"}'),
	(54, '2031-11-11 02:30:05.437536+00', 'olga', 'operator', 'promotion_good.paused', 'promotion_good', '{5}', 'null');
INSERT INTO availability_syncs (id, cause, group_type, rebuilds, created_at, started_at, finished_at, after, skus_total, skus_done, added, removed) OVERRIDING SYSTEM VALUE VALUES
	(1, 'rebuild', NULL, true, '2031-11-10 02:30:01.627269+00', '2031-11-10 02:30:01.722647+00', '2031-11-10 02:30:01.787676+00', NULL, NULL, 0, 0, 0),
	(2, 'schedule', NULL, false, '2031-11-11 02:05:00.400315+00', '2031-11-11 02:05:00.440844+00', '2031-11-11 02:05:00.512744+00', NULL, NULL, 2, 0, 0);
INSERT INTO download_key (only_row, key) VALUES
	(true, 'f7f7033a-06b5-4610-bee1-7b0eb9528894f0ed463f-37a7-4054-8545-bacb29211d4d');
INSERT INTO draw_grants (strategy_id, lottery_id, granted_at, count, spent, revoked, shopper_id, source) VALUES
	(2, 2, '2031-11-11 02:30:04.858221+00', 1, 0, true, 'dan', 'order:3-5'),
	(2, 2, '2031-11-11 02:30:04.97766+00', 1, 0, true, 'fay', 'order:3-6'),
	(2, 2, '2031-11-11 02:30:05.073069+00', 1, 0, false, 'gus', 'order:3-7'),
	(2, 2, '2031-11-11 02:30:04.657185+00', 1, 1, false, 'ann', 'order:3-2');
INSERT INTO draws (strategy_id, lottery_id, created_at, number, prize_number, award_status, code_number, requests, due_at, shopper_id, idempotency_key, earned_from, prizes_out, address, reference) VALUES
	(1, 1, '2031-11-11 02:30:04.17323+00', 1, 1, 'delivered', 1, 0, NULL, 'ann', 'draw-1', NULL, '\x', NULL, NULL),
	(3, 3, '2031-11-11 02:30:04.27438+00', 1, 1, 'delivered', NULL, 1, NULL, 'ann', 'draw-1', NULL, '\x', NULL, 'coupon-1'),
	(3, 3, '2031-11-11 02:30:04.381847+00', 3, NULL, NULL, NULL, 0, NULL, 'cat', 'draw-1', NULL, '\x01', NULL, NULL),
	(2, 2, '2031-11-11 02:30:07.674166+00', 1, 1, 'held', NULL, 0, '2031-11-18 02:30:07.674166+00', 'ann', 'draw-1', 'order:3-2', '\x', '{"name": "Ann", "lines": "1 High Street", "phone": null}', NULL),
	(3, 3, '2031-11-11 02:30:04.361349+00', 2, 1, 'pending', NULL, 2, '2031-11-11 02:30:19.585704+00', 'bob', 'draw-1', NULL, '\x', NULL, NULL);
INSERT INTO events (lot_id, id, occurred_at, sequence, count, body) OVERRIDING SYSTEM VALUE VALUES
	(3, 69, '2031-11-11 02:30:09.585704+00', 90, 1, 'award.requested {}
{"awardId":"3-3-2","lotteryId":"3","shopperId":"bob","prizeId":"3-1","kind":"COUPON","prizeName":"Coupon","content":"five-off","address":null,"attempt":2}
'),
	(0, 1, '2031-11-10 02:30:04.016491+00', 1, 6, 'sku.price_changed {}
{"skuId":"kettle-blue","price":"100.00","previousPrice":null,"promotionGoodId":null}
{"skuId":"kettle-red","price":"100.00","previousPrice":null,"promotionGoodId":null}
{"skuId":"lamp","price":"100.00","previousPrice":null,"promotionGoodId":null}
{"skuId":"mug","price":"100.00","previousPrice":null,"promotionGoodId":null}
{"skuId":"toaster","price":"100.00","previousPrice":null,"promotionGoodId":null}
{"skuId":"voucher","price":"100.00","previousPrice":null,"promotionGoodId":null}
'),
	(0, 2, '2031-11-10 02:30:04.016491+00', 7, 6, 'sku.shelved {}
{"skuId":"kettle-blue"}
{"skuId":"kettle-red"}
{"skuId":"lamp"}
{"skuId":"mug"}
{"skuId":"toaster"}
sku.unshelved {}
{"skuId":"voucher"}
'),
	(0, 3, '2031-11-10 02:30:04.431128+00', 13, 1, 'application.approved {}
{"applicationId":"1","activityId":"1","rangeId":"1","skuId":"lamp","sellerId":null,"price":"30.00","quantity":1,"promotionGoodId":"1","reason":null}
'),
	(0, 4, '2031-11-10 02:30:04.441689+00', 14, 1, 'promotion_good.started {}
{"promotionGoodId":"1","skuId":"lamp","rangeId":"1","price":"30.00","quantity":1,"remaining":1,"reserved":0,"sold":0}
'),
	(0, 5, '2031-11-10 02:30:04.441689+00', 15, 1, 'sku.price_changed {}
{"skuId":"lamp","price":"30.00","previousPrice":"100.00","promotionGoodId":"1"}
'),
	(0, 6, '2031-11-10 02:30:04.557434+00', 16, 2, 'order.reserved {"status":"RESERVED","promotionGoodId":"1","skuId":"lamp","quantity":1,"unitPrice":"30.00","total":"30.00","createdAt":"2031-11-10T02:30:04.557434Z","expiresAt":"2031-11-10T02:45:04.557434Z","fromWaitlist":false,"restocked":false}
{"orderId":"1-1","shopperId":"ann"}
promotion_good.sold_out {}
{"promotionGoodId":"1","skuId":"lamp","rangeId":"1","price":"30.00","quantity":1,"remaining":0,"reserved":1,"sold":0}
'),
	(0, 7, '2031-11-10 02:30:04.557434+00', 18, 1, 'sku.price_changed {}
{"skuId":"lamp","price":"100.00","previousPrice":"30.00","promotionGoodId":null}
'),
	(0, 8, '2031-11-10 02:30:04.634993+00', 19, 1, 'order.confirmed {"status":"CONFIRMED","promotionGoodId":"1","skuId":"lamp","quantity":1,"unitPrice":"30.00","total":"30.00","createdAt":"2031-11-10T02:30:04.557434Z","expiresAt":"2031-11-10T02:45:04.557434Z","fromWaitlist":false,"restocked":false}
{"orderId":"1-1","shopperId":"ann","paymentReference":"pay-1-1"}
'),
	(0, 9, '2031-11-10 02:30:04.732502+00', 20, 1, 'application.approved {}
{"applicationId":"2","activityId":"1","rangeId":"2","skuId":"mug","sellerId":null,"price":"1.00","quantity":5,"promotionGoodId":"2","reason":null}
'),
	(2, 10, '2031-11-10 02:30:04.831738+00', 21, 1, 'promotion_good.paused {}
{"promotionGoodId":"2","skuId":"mug","rangeId":"2","price":"1.00","quantity":5,"remaining":5,"reserved":0,"sold":0}
'),
	(0, 11, '2031-11-10 02:30:05.135711+00', 22, 1, 'application.approved {}
{"applicationId":"3","activityId":"2","rangeId":"3","skuId":"kettle-red","sellerId":"acme","price":"9.90","quantity":10,"promotionGoodId":"3","reason":null}
'),
	(0, 12, '2031-11-10 02:30:05.248396+00', 23, 1, 'application.approved {}
{"applicationId":"4","activityId":"2","rangeId":"3","skuId":"lamp","sellerId":null,"price":"9.90","quantity":1,"promotionGoodId":"4","reason":null}
'),
	(0, 13, '2031-11-10 02:30:05.367745+00', 24, 1, 'application.approved {}
{"applicationId":"5","activityId":"2","rangeId":"3","skuId":"toaster","sellerId":"acme","price":"9.90","quantity":5,"promotionGoodId":"5","reason":null}
'),
	(0, 14, '2031-11-10 02:30:05.485069+00', 25, 1, 'application.approved {}
{"applicationId":"6","activityId":"2","rangeId":"4","skuId":"mug","sellerId":null,"price":"50.00","quantity":5,"promotionGoodId":"6","reason":null}
'),
	(0, 15, '2031-11-10 02:30:05.737537+00', 26, 1, 'application.rejected {}
{"applicationId":"9","activityId":"2","rangeId":"3","skuId":"voucher","sellerId":null,"price":"9.90","quantity":5,"promotionGoodId":null,"reason":"Too dear"}
'),
	(0, 16, '2031-11-10 02:30:05.879056+00', 27, 1, 'application.approved {}
{"applicationId":"10","activityId":"4","rangeId":"7","skuId":"toaster","sellerId":"acme","price":"9.90","quantity":5,"promotionGoodId":"10","reason":null}
'),
	(0, 17, '2031-11-10 02:30:06.127003+00', 28, 1, 'sku.price_changed {}
{"skuId":"pan","price":"40.00","previousPrice":null,"promotionGoodId":null}
'),
	(0, 18, '2031-11-10 02:30:06.127003+00', 29, 1, 'sku.shelved {}
{"skuId":"pan"}
'),
	(0, 19, '2031-11-10 02:30:06.14696+00', 30, 1, 'import.succeeded {}
{"activityId":null,"importId":"1","kind":"CATALOG","rowsApplied":1,"rowsChecked":1,"rowsCreated":1,"rowsInvalid":0,"rowsRead":1,"rowsSkipped":0,"rowsUnchanged":0,"rowsUpdated":0}
'),
	(0, 20, '2031-11-10 02:30:06.507901+00', 31, 2, 'application.approved {}
{"applicationId":"11","activityId":"3","rangeId":"5","skuId":"pan","sellerId":null,"price":"19.90","quantity":20,"promotionGoodId":"11","reason":null}
{"applicationId":"12","activityId":"3","rangeId":"6","skuId":"voucher","sellerId":null,"price":"5.00","quantity":3,"promotionGoodId":"12","reason":null}
'),
	(0, 21, '2031-11-10 02:30:06.607708+00', 33, 1, 'import.succeeded {}
{"activityId":"3","importId":"2","kind":"SCHEDULE","rowsApplied":2,"rowsChecked":3,"rowsCreated":2,"rowsInvalid":1,"rowsRead":3,"rowsSkipped":0,"rowsUnchanged":0,"rowsUpdated":0}
'),
	(0, 22, '2031-11-10 02:30:07.114272+00', 34, 1, 'sku.price_changed {}
{"skuId":"toaster","price":"110.00","previousPrice":"100.00","promotionGoodId":null}
'),
	(0, 23, '2031-11-10 02:30:07.183841+00', 35, 1, 'sku.price_changed {}
{"skuId":"kettle-blue","price":"89.00","previousPrice":"100.00","promotionGoodId":null}
'),
	(0, 24, '2031-11-10 04:00:00+00', 36, 2, 'promotion_good.ended {}
{"promotionGoodId":"1","skuId":"lamp","rangeId":"1","price":"30.00","quantity":1,"remaining":0,"reserved":0,"sold":1}
promotion_good.settled {}
{"promotionGoodId":"1","skuId":"lamp","rangeId":"1","price":"30.00","quantity":1,"remaining":0,"reserved":0,"sold":1,"unsold":0}
'),
	(0, 25, '2031-11-10 06:00:00+00', 38, 1, 'promotion_good.started {}
{"promotionGoodId":"2","skuId":"mug","rangeId":"2","price":"1.00","quantity":5,"remaining":5,"reserved":0,"sold":0}
'),
	(0, 28, '2031-11-11 02:00:00+00', 44, 3, 'sku.price_changed {}
{"skuId":"kettle-red","price":"9.90","previousPrice":"100.00","promotionGoodId":"3"}
{"skuId":"lamp","price":"9.90","previousPrice":"100.00","promotionGoodId":"4"}
{"skuId":"toaster","price":"9.90","previousPrice":"110.00","promotionGoodId":"5"}
'),
	(0, 48, '2031-11-11 02:30:04.768997+00', 68, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.768997Z","expiresAt":"2031-11-11T02:45:04.768997Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-4","shopperId":"cat"}
'),
	(0, 26, '2031-11-10 16:00:00+00', 39, 2, 'promotion_good.ended {}
{"promotionGoodId":"2","skuId":"mug","rangeId":"2","price":"1.00","quantity":5,"remaining":5,"reserved":0,"sold":0}
promotion_good.settled {}
{"promotionGoodId":"2","skuId":"mug","rangeId":"2","price":"1.00","quantity":5,"remaining":5,"reserved":0,"sold":0,"unsold":5}
'),
	(0, 27, '2031-11-11 02:00:00+00', 41, 3, 'promotion_good.started {}
{"promotionGoodId":"3","skuId":"kettle-red","rangeId":"3","price":"9.90","quantity":10,"remaining":10,"reserved":0,"sold":0}
{"promotionGoodId":"4","skuId":"lamp","rangeId":"3","price":"9.90","quantity":1,"remaining":1,"reserved":0,"sold":0}
{"promotionGoodId":"5","skuId":"toaster","rangeId":"3","price":"9.90","quantity":5,"remaining":5,"reserved":0,"sold":0}
'),
	(0, 29, '2031-11-11 02:05:02.629663+00', 47, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:05:02.629663Z","expiresAt":"2031-11-11T02:20:02.629663Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-1","shopperId":"eve"}
'),
	(0, 30, '2031-11-11 02:05:02.720926+00', 48, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"5","skuId":"toaster","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:05:02.720926Z","expiresAt":"2031-11-11T02:20:02.720926Z","fromWaitlist":false,"restocked":false}
{"orderId":"5-1","shopperId":"lee"}
'),
	(0, 31, '2031-11-11 02:30:00.716247+00', 49, 1, 'order.expired {"status":"EXPIRED","promotionGoodId":"5","skuId":"toaster","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:05:02.720926Z","expiresAt":"2031-11-11T02:20:02.720926Z","fromWaitlist":false,"restocked":false}
{"orderId":"5-1","shopperId":"lee"}
'),
	(0, 32, '2031-11-11 02:30:00.748955+00', 50, 1, 'order.expired {"status":"EXPIRED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:05:02.629663Z","expiresAt":"2031-11-11T02:20:02.629663Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-1","shopperId":"eve"}
'),
	(0, 33, '2031-11-11 02:30:03.3826+00', 51, 1, 'lottery.approved {}
{"lotteryId":"1","seedHash":"209c4e2fb3a3a5fae7bd7a0fa98f3f332d2e5579cac6cdb99f149508e900bd09"}
'),
	(0, 34, '2031-11-11 02:30:03.472448+00', 52, 1, 'lottery.started {}
{"lotteryId":"1","seedHash":"209c4e2fb3a3a5fae7bd7a0fa98f3f332d2e5579cac6cdb99f149508e900bd09"}
'),
	(0, 35, '2031-11-11 02:30:03.670632+00', 53, 1, 'lottery.approved {}
{"lotteryId":"2","seedHash":"9bf37b94ccab1e71ec0bb160bd6f238f2e959a804bebc6a217ef1596ef1677bc"}
'),
	(0, 36, '2031-11-11 02:30:03.813227+00', 54, 1, 'lottery.started {}
{"lotteryId":"2","seedHash":"9bf37b94ccab1e71ec0bb160bd6f238f2e959a804bebc6a217ef1596ef1677bc"}
'),
	(0, 37, '2031-11-11 02:30:03.97215+00', 55, 1, 'lottery.approved {}
{"lotteryId":"3","seedHash":"2954f9364b6a638bacf47a8b921ed00455baa2448ae53d97a9a821dfa0e25a76"}
'),
	(0, 38, '2031-11-11 02:30:04.15854+00', 56, 1, 'lottery.started {}
{"lotteryId":"3","seedHash":"2954f9364b6a638bacf47a8b921ed00455baa2448ae53d97a9a821dfa0e25a76"}
'),
	(1, 39, '2031-11-11 02:30:04.17323+00', 57, 1, 'award.delivered {}
{"awardId":"1-1-1","lotteryId":"1","shopperId":"ann","prizeId":"1-1","kind":"REDEEM_CODE"}
'),
	(3, 40, '2031-11-11 02:30:04.27438+00', 58, 2, 'award.pending {}
{"awardId":"3-3-1","lotteryId":"3","shopperId":"ann","prizeId":"3-1","kind":"COUPON"}
award.requested {}
{"awardId":"3-3-1","lotteryId":"3","shopperId":"ann","prizeId":"3-1","kind":"COUPON","prizeName":"Coupon","content":"five-off","address":null,"attempt":1}
'),
	(3, 41, '2031-11-11 02:30:04.328469+00', 60, 1, 'award.delivered {}
{"awardId":"3-3-1","lotteryId":"3","shopperId":"ann","prizeId":"3-1","kind":"COUPON"}
'),
	(3, 42, '2031-11-11 02:30:04.361349+00', 61, 2, 'award.pending {}
{"awardId":"3-3-2","lotteryId":"3","shopperId":"bob","prizeId":"3-1","kind":"COUPON"}
award.requested {}
{"awardId":"3-3-2","lotteryId":"3","shopperId":"bob","prizeId":"3-1","kind":"COUPON","prizeName":"Coupon","content":"five-off","address":null,"attempt":1}
'),
	(0, 43, '2031-11-11 02:30:04.405252+00', 63, 1, 'lottery.closed {}
{"lotteryId":"3","seedHash":"2954f9364b6a638bacf47a8b921ed00455baa2448ae53d97a9a821dfa0e25a76"}
'),
	(0, 44, '2031-11-11 02:30:04.606196+00', 64, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":2,"unitPrice":"9.90","total":"19.80","createdAt":"2031-11-11T02:30:04.606196Z","expiresAt":"2031-11-11T02:45:04.606196Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-2","shopperId":"ann"}
'),
	(0, 45, '2031-11-11 02:30:04.657185+00', 65, 1, 'order.confirmed {"status":"CONFIRMED","promotionGoodId":"3","skuId":"kettle-red","quantity":2,"unitPrice":"9.90","total":"19.80","createdAt":"2031-11-11T02:30:04.606196Z","expiresAt":"2031-11-11T02:45:04.606196Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-2","shopperId":"ann","paymentReference":"pay-3-2"}
'),
	(2, 46, '2031-11-11 02:30:04.657185+00', 66, 1, 'draws.granted {}
{"lotteryId":"2","shopperId":"ann","count":1,"orderId":"3-2","idempotencyKey":null}
'),
	(0, 47, '2031-11-11 02:30:04.745319+00', 67, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.745319Z","expiresAt":"2031-11-11T02:45:04.745319Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-3","shopperId":"bob"}
'),
	(0, 49, '2031-11-11 02:30:04.801874+00', 69, 1, 'order.cancelled {"status":"CANCELLED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.768997Z","expiresAt":"2031-11-11T02:45:04.768997Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-4","shopperId":"cat"}
'),
	(5, 66, '2031-11-11 02:30:05.437536+00', 87, 1, 'promotion_good.paused {}
{"promotionGoodId":"5","skuId":"toaster","rangeId":"3","price":"9.90","quantity":5,"remaining":5,"reserved":0,"sold":0}
'),
	(0, 67, '2031-11-11 02:30:05.437536+00', 88, 1, 'sku.price_changed {}
{"skuId":"toaster","price":"110.00","previousPrice":"9.90","promotionGoodId":null}
'),
	(0, 50, '2031-11-11 02:30:04.836965+00', 70, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.836965Z","expiresAt":"2031-11-11T02:45:04.836965Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-5","shopperId":"dan"}
'),
	(0, 51, '2031-11-11 02:30:04.858221+00', 71, 1, 'order.confirmed {"status":"CONFIRMED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.836965Z","expiresAt":"2031-11-11T02:45:04.836965Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-5","shopperId":"dan","paymentReference":"pay-3-5"}
'),
	(2, 52, '2031-11-11 02:30:04.858221+00', 72, 1, 'draws.granted {}
{"lotteryId":"2","shopperId":"dan","count":1,"orderId":"3-5","idempotencyKey":null}
'),
	(0, 53, '2031-11-11 02:30:04.884442+00', 73, 1, 'order.refunded {"status":"REFUNDED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.836965Z","expiresAt":"2031-11-11T02:45:04.836965Z","fromWaitlist":false,"restocked":true}
{"orderId":"3-5","shopperId":"dan","paymentReference":"pay-3-5"}
'),
	(2, 54, '2031-11-11 02:30:04.908787+00', 74, 1, 'draws.revoked {}
{"lotteryId":"2","shopperId":"dan","count":1,"orderId":"3-5","idempotencyKey":null}
'),
	(0, 55, '2031-11-11 02:30:04.938262+00', 75, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.938262Z","expiresAt":"2031-11-11T02:45:04.938262Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-6","shopperId":"fay"}
'),
	(0, 56, '2031-11-11 02:30:04.97766+00', 76, 1, 'order.confirmed {"status":"CONFIRMED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.938262Z","expiresAt":"2031-11-11T02:45:04.938262Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-6","shopperId":"fay","paymentReference":"pay-3-6"}
'),
	(2, 57, '2031-11-11 02:30:04.97766+00', 77, 1, 'draws.granted {}
{"lotteryId":"2","shopperId":"fay","count":1,"orderId":"3-6","idempotencyKey":null}
'),
	(0, 58, '2031-11-11 02:30:05.026888+00', 78, 1, 'order.refunded {"status":"REFUNDED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:04.938262Z","expiresAt":"2031-11-11T02:45:04.938262Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-6","shopperId":"fay","paymentReference":"pay-3-6"}
'),
	(2, 59, '2031-11-11 02:30:05.039778+00', 79, 1, 'draws.revoked {}
{"lotteryId":"2","shopperId":"fay","count":1,"orderId":"3-6","idempotencyKey":null}
'),
	(0, 60, '2031-11-11 02:30:05.05752+00', 80, 1, 'order.reserved {"status":"RESERVED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:05.057520Z","expiresAt":"2031-11-11T02:45:05.057520Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-7","shopperId":"gus"}
'),
	(0, 61, '2031-11-11 02:30:05.073069+00', 81, 1, 'order.confirmed {"status":"CONFIRMED","promotionGoodId":"3","skuId":"kettle-red","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:05.057520Z","expiresAt":"2031-11-11T02:45:05.057520Z","fromWaitlist":false,"restocked":false}
{"orderId":"3-7","shopperId":"gus","paymentReference":"pay-3-7"}
'),
	(2, 62, '2031-11-11 02:30:05.073069+00', 82, 1, 'draws.granted {}
{"lotteryId":"2","shopperId":"gus","count":1,"orderId":"3-7","idempotencyKey":null}
'),
	(3, 63, '2031-11-11 02:30:05.107404+00', 83, 1, 'promotion_good.adjusted {}
{"by":2,"promotionGoodId":"3","quantity":12,"reason":"Recounted","skuId":"kettle-red"}
'),
	(0, 64, '2031-11-11 02:30:05.174054+00', 84, 2, 'order.reserved {"status":"RESERVED","promotionGoodId":"4","skuId":"lamp","quantity":1,"unitPrice":"9.90","total":"9.90","createdAt":"2031-11-11T02:30:05.174054Z","expiresAt":"2031-11-11T02:45:05.174054Z","fromWaitlist":false,"restocked":false}
{"orderId":"4-1","shopperId":"hal"}
promotion_good.sold_out {}
{"promotionGoodId":"4","skuId":"lamp","rangeId":"3","price":"9.90","quantity":1,"remaining":0,"reserved":1,"sold":0}
'),
	(0, 65, '2031-11-11 02:30:05.174054+00', 86, 1, 'sku.price_changed {}
{"skuId":"lamp","price":"100.00","previousPrice":"9.90","promotionGoodId":null}
'),
	(2, 68, '2031-11-11 02:30:07.674166+00', 89, 1, 'award.held {}
{"awardId":"2-2-1","lotteryId":"2","shopperId":"ann","prizeId":"2-1","kind":"PHYSICAL","heldUntil":"2031-11-18T02:30:07.674166Z"}
');
INSERT INTO feed (only_row, last_sequence, pruned_through) VALUES
	(true, 90, 0);
INSERT INTO flagged_shoppers (shopper_id) VALUES
	('mallory');
INSERT INTO goods (lot_id, id, range_id, sku_id, price, limit_per_shopper, quantity, remaining, reserved, sold, version, last_order, reopens_at, paused, waiting, created_at, sold_out_at, phase, short, placed_orders, paid_orders, written_off) VALUES
	(6, 6, 4, 'mug', 50.00, 1, 5, 5, 0, 0, 1, 0, NULL, false, 0, '2031-11-10 02:30:05.49092+00', NULL, 'open', 0, 0, 0, 0),
	(7, 10, 7, 'toaster', 9.90, 1, 5, 5, 0, 0, 1, 0, NULL, false, 0, '2031-11-10 02:30:05.883992+00', NULL, 'open', 0, 0, 0, 0),
	(8, 11, 5, 'pan', 19.90, 1, 20, 20, 0, 0, 1, 0, NULL, false, 0, '2031-11-10 02:30:06.55176+00', NULL, 'open', 0, 0, 0, 0),
	(9, 12, 6, 'voucher', 5.00, 1, 3, 3, 0, 0, 1, 0, NULL, false, 0, '2031-11-10 02:30:06.55176+00', NULL, 'open', 0, 0, 0, 0),
	(1, 1, 1, 'lamp', 30.00, 1, 1, 0, 0, 1, 3, 1, NULL, false, 0, '2031-11-10 02:30:04.441689+00', '2031-11-10 02:30:04.557434+00', 'settled', 0, 1, 1, 0),
	(2, 2, 2, 'mug', 1.00, 1, 5, 5, 0, 0, 2, 0, NULL, true, 0, '2031-11-10 02:30:04.744216+00', NULL, 'settled', 0, 0, 0, 0),
	(3, 3, 3, 'kettle-red', 9.90, 2, 12, 7, 1, 4, 17, 7, NULL, false, 0, '2031-11-10 02:30:05.143237+00', NULL, 'open', 0, 7, 4, 1),
	(4, 4, 3, 'lamp', 9.90, 1, 1, 0, 1, 0, 4, 1, NULL, false, 2, '2031-11-10 02:30:05.256434+00', '2031-11-11 02:30:05.174054+00', 'open', 0, 1, 0, 0),
	(5, 5, 3, 'toaster', 9.90, 1, 5, 5, 0, 0, 4, 1, NULL, true, 0, '2031-11-10 02:30:05.376459+00', NULL, 'open', 0, 1, 0, 0);
INSERT INTO group_members (group_id, seller_id) VALUES
	('chain', 'store');
INSERT INTO import_changes (import_id, "row", sku_id, description) VALUES
	(3, 2, 'lamp', 'nominate; price 10.00; quantity 2; limit 1');
INSERT INTO imports (id, kind, activity_id, dry_run, skip_invalid_rows, operator_id, created_at, finished_at, status, attempts, header, rows_read, rows_checked, rows_applied, rows_invalid, rows_skipped, rows_created, rows_updated, rows_unchanged) OVERRIDING SYSTEM VALUE VALUES
	(1, 'catalog', NULL, false, false, 'olga', '2031-11-10 02:30:05.934942+00', '2031-11-10 02:30:06.14698+00', 'succeeded', 1, '{"known": [["ProductId", 0], ["ProductName", 1], ["SkuId", 2], ["ListPrice", 3], ["Stock", 4]], "titles": ["Product ID", "Product name", "SKU ID", "Price", "Stock"]}', 1, 1, 1, 0, 0, 1, 0, 0),
	(2, 'schedule', 3, false, true, 'olga', '2031-11-10 02:30:06.359495+00', '2031-11-10 02:30:06.607724+00', 'succeeded', 1, '{"known": [["SkuId", 0], ["Hour", 1], ["Price", 2], ["Quantity", 3], ["Tags", 4]], "titles": ["SKU ID", "Hour", "Price", "Quantity", "Tags"]}', 3, 3, 2, 1, 0, 2, 0, 0),
	(3, 'nominations', 3, true, false, 'olga', '2031-11-10 02:30:06.743948+00', '2031-11-10 02:30:06.848338+00', 'succeeded', 1, '{"known": [["SkuId", 0], ["Price", 1], ["Quantity", 2]], "titles": ["SKU ID", "Price", "Quantity"]}', 1, 1, 0, 0, 0, 1, 0, 0),
	(4, 'catalog', NULL, false, false, 'oscar', '2031-11-11 02:30:13.681111+00', NULL, 'running', 1, NULL, 0, 0, 0, 0, 0, 0, 0, 0),
	(5, 'catalog', NULL, false, false, 'oscar', '2031-11-11 02:30:13.730949+00', NULL, 'queued', 0, NULL, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO import_files (import_id, content) VALUES
	(4, '\x50726f647563742049442c50726f64756374206e616d652c534b552049442c50726963652c53746f636b0a776f6b2c576f6b2c776f6b2c32352e30302c31300a'),
	(5, '\x50726f647563742049442c50726f64756374206e616d652c534b552049442c50726963652c53746f636b0a776869736b2c576869736b2c776869736b2c32352e30302c31300a');
INSERT INTO import_problems (import_id, "row", "position", title, value, code, message, cells) VALUES
	(2, 3, 0, 'SKU ID', 'unknown', '"NOT_FOUND"', 'There is no SKU unknown for you to enter.', '\x03050107756e6b6e6f776e010231300101310101310000');
INSERT INTO list_token (only_row, token) VALUES
	(true, 'efcc2e0a9e8a1239');
INSERT INTO lots (id, activity_id, product_id, locks, last_order, swept_through, next_expiry) OVERRIDING SYSTEM VALUE VALUES
	(2, 1, 'mug', 0, 0, 0, NULL),
	(6, 2, 'mug', 0, 0, 0, NULL),
	(7, 4, 'toaster', 0, 0, 0, NULL),
	(8, 3, 'pan', 0, 0, 0, NULL),
	(9, 3, 'voucher', 0, 0, 0, NULL),
	(1, 1, 'lamp', 0, 1, 1, NULL),
	(5, 2, 'toaster', 0, 1, 1, NULL),
	(3, 2, 'kettle', 0, 7, 1, '2031-11-11 02:45:04.606196+00'),
	(4, 2, 'lamp', 0, 1, 0, '2031-11-11 02:45:05.174054+00');
INSERT INTO strategies (id, name, mode, version, locks, direct_draws, remaining, codes_given) OVERRIDING SYSTEM VALUE VALUES
	(1, 'Codes', 'overall', 1, 2, 0, '{2}', '{1}'),
	(2, 'Phones', 'overall', 1, 5, 0, '{8}', '{0}'),
	(3, 'Coupons', 'overall', 1, 6, 0, '{0}', '{0}');
INSERT INTO lotteries (strategy_id, id, name, status, refusal_reason, starts_at, ends_at, total_draws, draws_per_shopper, draw_count, locks, hold_seconds, earned_by_orders, earning_activity_id, audience_tree_id, seed, seed_hash, finished) OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 'Codes', 'running', NULL, '2031-11-11 02:00:00+00', '2031-11-11 10:00:00+00', 100, 1, 1, 1, NULL, false, NULL, NULL, '\x6d3152ee32f2a720eb90ececcf05225fe9dc214082374e88af13c239a02a3584', '209c4e2fb3a3a5fae7bd7a0fa98f3f332d2e5579cac6cdb99f149508e900bd09', false),
	(3, 3, 'Coupons', 'closed', NULL, '2031-11-11 02:00:00+00', '2031-11-11 10:00:00+00', 100, 1, 3, 3, NULL, false, NULL, NULL, '\x7a276841890d2f3938df96c5e5576b6c5b260d0dfa05a6ed1a6af52ef59abb17', '2954f9364b6a638bacf47a8b921ed00455baa2448ae53d97a9a821dfa0e25a76', false),
	(2, 2, 'Phones', 'running', NULL, '2031-11-11 02:00:00+00', '2031-11-11 10:00:00+00', 100, 0, 1, 3, 604800, true, 2, NULL, '\x3d78176785d4d685f55a7aadac74a361990fb406cb690232f227b0335918dc55', '9bf37b94ccab1e71ec0bb160bd6f238f2e959a804bebc6a217ef1596ef1677bc', false);
INSERT INTO lottery_odds (lottery_id, mode, prizes) VALUES
	(1, 'overall', '[{"prizeId": "1-1", "probability": "1"}]'),
	(2, 'overall', '[{"prizeId": "2-1", "probability": "1"}]'),
	(3, 'overall', '[{"prizeId": "3-1", "probability": "1"}]');
INSERT INTO orders (activity_id, lot_id, good_id, created_at, expires_at, number, quantity, status, restocked, payment_refused, unit_price, shopper_id, idempotency_key, payment_reference) VALUES
	(1, 1, 1, '2031-11-10 02:30:04.557434+00', '2031-11-10 02:45:04.557434+00', 1, 1, 'confirmed', false, false, 30.00, 'ann', 'cart-ann', 'pay-1-1'),
	(2, 3, 3, '2031-11-11 02:05:02.629663+00', '2031-11-11 02:20:02.629663+00', 1, 1, 'expired', false, false, 9.90, 'eve', 'cart-eve', NULL),
	(2, 3, 3, '2031-11-11 02:30:04.606196+00', '2031-11-11 02:45:04.606196+00', 2, 2, 'confirmed', false, false, 9.90, 'ann', 'cart-ann', 'pay-3-2'),
	(2, 3, 3, '2031-11-11 02:30:04.745319+00', '2031-11-11 02:45:04.745319+00', 3, 1, 'reserved', false, false, 9.90, 'bob', 'cart-bob', NULL),
	(2, 3, 3, '2031-11-11 02:30:04.768997+00', '2031-11-11 02:45:04.768997+00', 4, 1, 'cancelled', false, false, 9.90, 'cat', 'cart-cat', NULL),
	(2, 3, 3, '2031-11-11 02:30:04.836965+00', '2031-11-11 02:45:04.836965+00', 5, 1, 'refunded', true, false, 9.90, 'dan', 'cart-dan', 'pay-3-5'),
	(2, 3, 3, '2031-11-11 02:30:04.938262+00', '2031-11-11 02:45:04.938262+00', 6, 1, 'refunded', false, false, 9.90, 'fay', 'cart-fay', 'pay-3-6'),
	(2, 3, 3, '2031-11-11 02:30:05.05752+00', '2031-11-11 02:45:05.05752+00', 7, 1, 'confirmed', false, false, 9.90, 'gus', 'cart-gus', 'pay-3-7'),
	(2, 4, 4, '2031-11-11 02:30:05.174054+00', '2031-11-11 02:45:05.174054+00', 1, 1, 'reserved', false, false, 9.90, 'hal', 'cart-hal', NULL),
	(2, 5, 5, '2031-11-11 02:05:02.720926+00', '2031-11-11 02:20:02.720926+00', 1, 1, 'expired', false, true, 9.90, 'lee', 'cart-lee', NULL);
INSERT INTO price_cache (only_row, version) VALUES
	(true, 16);
INSERT INTO price_rules (sku_id, price, weight, starts_at, ends_at, set_at, retired) VALUES
	('toaster', 100.00, 0, '1970-01-01 00:00:00+00', '2031-11-10 02:30:07.110996+00', '1970-01-01 00:00:00+00', true),
	('kettle-blue', 89.00, 10, '2031-11-01 00:00:00+00', '2031-12-01 00:00:00+00', '2031-11-10 02:30:07.183841+00', false);
INSERT INTO prizes (strategy_id, number, name, kind, millionths, quantity, content, code_count, excluded_for, retired) VALUES
	(1, 1, 'Code', 'redeem_code', 1000000, 3, NULL, 3, 'nobody', false),
	(2, 1, 'Phone', 'physical', 1000000, 9, NULL, 0, 'nobody', false),
	(3, 1, 'Coupon', 'coupon', 1000000, 2, 'five-off', 0, 'nobody', false);
INSERT INTO products (id, name, image_url, seller_id) VALUES
	('kettle', 'Kettle', 'https://shop.example/kettle.png', 'acme'),
	('toaster', 'Toaster', NULL, 'acme'),
	('lamp', 'Lamp', NULL, NULL),
	('mug', 'Mug', NULL, NULL),
	('voucher', 'Voucher', NULL, NULL),
	('pan', 'Pan', NULL, NULL);
INSERT INTO ranges (id, activity_id, hour, end_hour, starts_at, ends_at, started_through, ended_through) OVERRIDING SYSTEM VALUE VALUES
	(4, 2, 14, 24, '2031-11-11 06:00:00+00', '2031-11-11 16:00:00+00', 0, 0),
	(5, 3, 10, 12, '2031-11-25 02:00:00+00', '2031-11-25 04:00:00+00', 0, 0),
	(6, 3, 14, 24, '2031-11-25 06:00:00+00', '2031-11-25 16:00:00+00', 0, 0),
	(7, 4, 10, 12, '2031-11-26 02:00:00+00', '2031-11-26 04:00:00+00', 0, 0),
	(8, 4, 14, 24, '2031-11-26 06:00:00+00', '2031-11-26 16:00:00+00', 0, 0),
	(1, 1, 10, 12, '2031-11-10 02:00:00+00', '2031-11-10 04:00:00+00', 9223372036854775807, 9223372036854775807),
	(2, 1, 14, 24, '2031-11-10 06:00:00+00', '2031-11-10 16:00:00+00', 9223372036854775807, 9223372036854775807),
	(3, 2, 10, 12, '2031-11-11 02:00:00+00', '2031-11-11 04:00:00+00', 9223372036854775807, 0);
INSERT INTO redeem_codes (strategy_id, prize_number, number, code) VALUES
	(1, 1, 1, 'CODE-1'),
	(1, 1, 2, 'CODE-2'),
	(1, 1, 3, 'CODE-3');
INSERT INTO seller_groups (id, name, type, active, accepts_trials) VALUES
	('chain', 'Chain', 'self_operated', true, false);
INSERT INTO seller_stocks (as_of, stock, sku_id, seller_id) VALUES
	('2031-11-10 02:30:04.204828+00', 4, 'lamp', 'store');
INSERT INTO sellers (id, name, type, storage, has_lists) VALUES
	('acme', 'Acme', 'marketplace', '{ambient}', false),
	('store', 'Store', 'self_operated', '{ambient}', true);
INSERT INTO shop (only_row, id, currency, rehearsal) VALUES
	(true, '47eaff8d-2b7d-4d0e-bad2-61ffe9db5d49', 'CNY', true);
INSERT INTO sku_announcements (sku_id, price, on_shelf, at, next_change_at) VALUES
	('voucher', 100.00, false, '2031-11-10 02:30:04.016491+00', NULL),
	('pan', 40.00, true, '2031-11-10 02:30:06.127003+00', NULL),
	('kettle-blue', 89.00, true, '2031-11-10 02:30:07.183841+00', '2031-12-01 00:00:00+00'),
	('mug', 100.00, true, '2031-11-10 16:00:00+00', '2031-11-11 06:00:00+00'),
	('kettle-red', 9.90, true, '2031-11-11 02:00:00+00', '2031-11-11 04:00:00+00'),
	('lamp', 100.00, true, '2031-11-11 02:30:05.174054+00', '2031-11-11 04:00:00+00'),
	('toaster', 110.00, true, '2031-11-11 02:30:05.437536+00', '2031-11-11 04:00:00+00');
INSERT INTO skus (id, product_id, price, stock, specs, listed, discontinued, trial, storage, has_supplier, blocked_seller_ids, components) VALUES
	('kettle-red', 'kettle', 100.00, 1000, '[{"name": "Colour", "value": "Red"}]', true, false, false, 'ambient', true, '{}', '[]'),
	('kettle-blue', 'kettle', 100.00, 1000, '[]', true, false, false, 'ambient', true, '{}', '[]'),
	('lamp', 'lamp', 100.00, 1000, '[]', true, false, false, 'ambient', true, '{}', '[]'),
	('mug', 'mug', 100.00, 1000, '[]', true, false, false, 'ambient', true, '{}', '[]'),
	('voucher', 'voucher', 100.00, 1000, '[]', false, false, false, 'ambient', true, '{}', '[]'),
	('pan', 'pan', 40.00, 300, '[]', true, false, false, 'ambient', true, '{}', '[]'),
	('toaster', 'toaster', 110.00, 1000, '[]', true, false, false, 'ambient', true, '{}', '[]');
INSERT INTO waitlist (lot_id, good_id, ticket, shopper_id) OVERRIDING SYSTEM VALUE VALUES
	(4, 4, 1, 'ivy'),
	(4, 4, 2, 'jon');
INSERT INTO webhook (only_row, delivered_through, replays, failures, last_error, next_attempt_at, delivered_at) VALUES
	(true, 50, 0, 5, 'the receiver answered 503 Service Unavailable', '2020-01-07 14:54:04.220324+00', '2020-01-07 14:53:42.054941+00');
SELECT setval('activities_id_seq', 4, true);
SELECT setval('applications_id_seq', 12, true);
SELECT setval('audience_trees_id_seq', 1, false);
SELECT setval('audit_entries_id_seq', 54, true);
SELECT setval('availability_syncs_id_seq', 2, true);
SELECT setval('events_id_seq', 69, true);
SELECT setval('imports_id_seq', 5, true);
SELECT setval('lots_id_seq', 9, true);
SELECT setval('lotteries_id_seq', 3, true);
SELECT setval('price_cache_versions', 16, true);
SELECT setval('ranges_id_seq', 8, true);
SELECT setval('stale_lists_id_seq', 1, true);
SELECT setval('stale_stocks_id_seq', 1, true);
SELECT setval('strategies_id_seq', 3, true);
SELECT setval('waitlist_ticket_seq', 2, true);
SELECT FROM doorbuster_jobs.add_job('timeline', 'null', queue_name => NULL, job_key => 'timeline');
SELECT FROM doorbuster_jobs.add_job('import', '{"id": "4"}', queue_name => 'import', job_key => NULL);
SELECT FROM doorbuster_jobs.add_job('import', '{"id": "5"}', queue_name => 'import', job_key => NULL);
