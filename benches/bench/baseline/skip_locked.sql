-- One row a unit, so that buyers pass one another and share their flushes to disk.
CREATE TABLE stock (good_id bigint, unit int, PRIMARY KEY (good_id, unit));

CREATE PROCEDURE stock_up(units int) LANGUAGE sql AS $$
    INSERT INTO stock SELECT id, generate_series(1, units) FROM goods
$$;

-- With a parameter in LIMIT, Postgres would otherwise plan again for every order.
CREATE FUNCTION take_units(wanted bigint, units int) RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    taken tid[] := ARRAY(
        SELECT ctid FROM stock WHERE good_id = wanted
        ORDER BY unit LIMIT units FOR UPDATE SKIP LOCKED
    );
BEGIN
    IF cardinality(taken) < units THEN RETURN false; END IF;
    DELETE FROM stock WHERE ctid = ANY (taken);
    RETURN true;
END $$;
