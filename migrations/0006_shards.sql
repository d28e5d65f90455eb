-- Repeats what a join with arrays implies: that a row's lot is among these. One server needs no telling, and plans
-- this away. `doorbuster distribute` makes it a real condition, by which Citus leaves the other shards alone.
CREATE FUNCTION on_shards_of(lot_ids bigint[], lot_id bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT true';
