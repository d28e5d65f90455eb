-- A shopper's grants pay for their earned draws in order, so a draw no longer names its grant.
ALTER TABLE draws
    ADD earned   boolean NOT NULL DEFAULT false,
    -- No grant pays for it any more. It keeps its number, but does not count against `total_draws`.
    ADD refunded boolean NOT NULL DEFAULT false;

UPDATE draws d
SET earned = true,
    refunded = d.award_status IS NOT DISTINCT FROM 'revoked' OR EXISTS (
        SELECT FROM draw_grants g
        WHERE (g.shopper_id, g.strategy_id, g.lottery_id, g.source)
            = (d.shopper_id, d.strategy_id, d.lottery_id, d.earned_from)
          AND g.revoked)
WHERE d.earned_from IS NOT NULL;

ALTER TABLE draws DROP earned_from, ADD CHECK (earned OR NOT refunded);
ALTER TABLE draw_grants DROP spent;
ALTER TABLE strategies DROP locks;

ALTER TABLE lotteries
    DROP locks,
    -- `draw_count <= total_draws`
    DROP CONSTRAINT lotteries_check1,
    ADD refunded_draw_count integer NOT NULL DEFAULT 0,
    ADD CONSTRAINT lotteries_draws_within_total CHECK (draw_count - refunded_draw_count BETWEEN 0 AND total_draws);

UPDATE lotteries l SET refunded_draw_count = d.count
FROM (SELECT lottery_id, count(*) FROM draws WHERE refunded GROUP BY lottery_id) d
WHERE d.lottery_id = l.id;

-- A redeem code is unique over all strategies. Copies that are already stored stay, since awards may name them.
ALTER TABLE redeem_codes
    DROP CONSTRAINT redeem_codes_strategy_id_code_key,
    ADD duplicate boolean NOT NULL DEFAULT false;

UPDATE redeem_codes c SET duplicate = true
FROM (SELECT code, min(strategy_id) AS strategy_id FROM redeem_codes GROUP BY code HAVING count(*) > 1) original
WHERE c.code = original.code AND c.strategy_id > original.strategy_id;

CREATE UNIQUE INDEX ON redeem_codes (code) WHERE NOT duplicate;
