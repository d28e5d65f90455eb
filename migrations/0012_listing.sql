-- Searching, sorting and checking an activity's goods.

-- The goods that were created or corrected. Nodes validate and update their search indexes by it.
CREATE TABLE listing_changes (
    activity_id bigint NOT NULL,
    id          bigint GENERATED ALWAYS AS IDENTITY,
    nonce       bigint NOT NULL,
    good_ids    bigint[] NOT NULL,
    PRIMARY KEY (activity_id, id)
);
-- Compressing the ids would cost an import more than storing them.
ALTER TABLE listing_changes ALTER good_ids SET STORAGE EXTERNAL;

-- A block, because Citus would otherwise send this whole file to each shard.
DO $$ BEGIN
    -- A merchandiser's position of the application's good.
    ALTER TABLE applications ADD position integer;
    ALTER TABLE applications ADD CONSTRAINT applications_position_check CHECK (position >= 0);

    -- These two are partial, so an ordinary application adds nothing to them.
    CREATE INDEX ON applications (range_id, position, id) WHERE position IS NOT NULL;
    CREATE INDEX applications_to_review ON applications (activity_id)
        WHERE status = 'approved' AND (price * 10 < original_price OR price = original_price);

    -- The platform's own goods, which the index by seller leaves out.
    CREATE INDEX ON applications (activity_id, id) WHERE status = 'approved' AND seller_id IS NULL;
END $$;
