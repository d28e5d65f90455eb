-- One row a good, locked from the decrement until the commit.
CREATE TABLE stock (good_id bigint PRIMARY KEY, remaining int NOT NULL);

CREATE PROCEDURE stock_up(units int) LANGUAGE sql AS $$
    INSERT INTO stock SELECT id, units FROM goods
$$;

CREATE FUNCTION take_units(wanted bigint, units int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stock SET remaining = remaining - units WHERE good_id = wanted AND remaining >= units;
    RETURN FOUND;
END $$;
