-- Operators' controls: pauses of activities and ranges, eligibility, and changes to running goods.

-- Separate from `activities`, whose row an import can keep locked for minutes. An activity without a row has version 0.
CREATE TABLE activity_controls (
    activity_id bigint PRIMARY KEY,
    -- Incremented by every change to a pause or an eligibility of the activity or its ranges.
    version     bigint NOT NULL,
    paused_at   timestamptz
);

-- Ranges that were paused or resumed, and whose goods after `after_good_id` still need their price events and waitlist sweeps.
CREATE TABLE pause_changes (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    range_id      bigint NOT NULL,
    after_good_id bigint NOT NULL DEFAULT 0
);

-- A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);

    ALTER TABLE ranges ADD paused_at timestamptz, ADD eligibility jsonb;

    ALTER TABLE goods
        ADD removed_at timestamptz,
        -- The prices that it had earlier in its range, oldest first: [{"price", "until"}].
        ADD former_prices jsonb,
        -- Orders that were placed under a higher limit per shopper remain valid.
        ADD highest_former_limit integer;

    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        IF EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'lots'::regclass) THEN
            PERFORM create_reference_table('activity_controls');
        END IF;
    END IF;
END $$;

-- The advisory lock that an order batch holds in shared mode, and a change to `activity_controls` in exclusive mode.
-- The upper half of the key spells "dctl".
CREATE FUNCTION get_control_lock_key(activity_id bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT 7233753433692438528 # activity_id';

-- For a batch that was decided from a node's memory. Takes the activities' control locks without waiting, and returns
-- whether their controls are at `versions` and none of the shoppers is flagged. Each query has its own snapshot, so it
-- sees what the previous holder of the lock committed.
CREATE FUNCTION check_sale_controls(activity_ids bigint[], versions bigint[], shopper_ids text[]) RETURNS boolean
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
BEGIN
    FOR i IN 1..cardinality(activity_ids) LOOP
        IF NOT pg_try_advisory_xact_lock_shared(get_control_lock_key(activity_ids[i])) THEN
            RETURN false;
        END IF;
        IF versions[i] <> coalesce((SELECT version FROM activity_controls WHERE activity_id = activity_ids[i]), 0) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN NOT EXISTS (SELECT FROM flagged_shoppers WHERE shopper_id = ANY(shopper_ids));
END
$$;
