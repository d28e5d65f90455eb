//! Prize draws.

mod audience;
mod award;
mod draw;
mod lotteries;
mod strategy;

use async_graphql::MergedObject;

#[derive(Default, MergedObject)]
pub struct PrizeDrawQuery(
    lotteries::LotteryQuery,
    strategy::StrategyQuery,
    audience::AudienceQuery,
    draw::DrawQuery,
    award::AwardQuery,
);

#[derive(Default, MergedObject)]
pub struct PrizeDrawMutation(
    strategy::StrategyMutation,
    lotteries::LotteryMutation,
    audience::AudienceMutation,
    award::AwardMutation,
    draw::DrawMutation,
);
