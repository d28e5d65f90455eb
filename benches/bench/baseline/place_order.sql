-- One transaction an order, in one round trip, so that no lock waits for the network.
-- Each design brings its own take_units.
CREATE FUNCTION place_order(wanted bigint, buyer text, key text, units int) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    good goods;
    order_id bigint;
    held bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(buyer, wanted));
    SELECT min(id) FILTER (WHERE idempotency_key = key), coalesce(sum(quantity), 0)
    INTO order_id, held
    FROM orders WHERE good_id = wanted AND shopper = buyer;
    IF order_id IS NOT NULL THEN RETURN order_id; END IF;

    SELECT * INTO good FROM goods WHERE id = wanted;
    IF NOT FOUND THEN RETURN -1; END IF;
    IF held + units > good.limit_per_shopper THEN RETURN -3; END IF;
    IF NOT take_units(wanted, units) THEN RETURN -2; END IF;

    INSERT INTO orders (good_id, shopper, idempotency_key, quantity, unit_price)
    VALUES (wanted, buyer, key, units, good.price)
    RETURNING id INTO order_id;
    RETURN order_id;
END $$;
