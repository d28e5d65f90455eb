//! Speed buys no advantage.

use doorbuster::raffle::proof::{EntryId, Ranker};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const CLIENT_COUNT: usize = 5;
const FAST_REQUEST_COUNT: usize = 100;

/// The fast clients send 100 requests for each of a slow client's, all before it. The stored list is then ranked with
/// the raffle's own seed, which must give the served ranks, and with 2,000 seeded values.
#[tokio::test]
async fn a_client_100_times_faster_wins_as_often_as_a_slow_one() {
    let mut shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 2).await;
    run_concurrently(CLIENT_COUNT * FAST_REQUEST_COUNT, async |index| {
        shop.shopper(&format!("fast-{}", index % CLIENT_COUNT)).enter_raffle(&sale.hat).await.accepted()
    })
    .await;
    enter_shoppers(&shop, "slow", CLIENT_COUNT, &sale.hat).await;
    // Fixed pseudonyms make the counts below the same in every run.
    shop.execute_sql("UPDATE raffle_entries SET id = decode(md5(number::text), 'hex')").await;
    shop.travel_to(at(TODAY, AFTER_ROUND)).await;
    sale.wait_until_drawn(&shop).await;
    let selection = "seed entryListHash entries { nodes { id rank shopperId } }";
    let raffle = shop.operator().query("raffle", &[("rangeId", "ID!", json!(sale.range))], selection).await;
    let entries = raffle["entries"].items();
    let rank_entries = |randomness: &[u8; 32]| {
        let mut ranker = Ranker::new(sale.range.clone().into(), raffle["entryListHash"].text(), randomness, 0);
        for (number, entry) in (0..).zip(entries) {
            ranker.add_entry(number, EntryId::from(entry.id()), sale.hat.clone().into());
        }
        ranker.finish().list_ranks(entries.len())
    };
    assert_eq!(entries.len(), 2 * CLIENT_COUNT);
    let seed = hex::FromHex::from_hex(raffle["seed"].text()).unwrap();
    assert_eq!(rank_entries(&seed), Vec::from_iter(entries.iter().map(|entry| entry["rank"].number() as i32)));

    let mut random = StdRng::seed_from_u64(16);
    let count_fast_wins = |_| {
        let ranks = rank_entries(&random.random());
        entries
            .iter()
            .zip(ranks)
            .filter(|(entry, rank)| *rank <= 2 && entry["shopperId"].text().starts_with("fast"))
            .count()
    };
    let fast_win_count: usize = (0..2_000).map(count_fast_wins).sum();

    // Of 4,000 wins, 2,000 are expected, with a standard deviation of 30.
    println!("fast clients won {fast_win_count} of 4,000");
    assert!((1_900..=2_100).contains(&fast_win_count), "fast_win_count={fast_win_count}");
}
