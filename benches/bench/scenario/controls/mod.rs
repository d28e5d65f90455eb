//! The response time of each operator's control, on a running range of a thousand, 100,000 and a million goods.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::Bench;
use crate::report::median;
use crate::shop::{ACTIVITY_NAME, Shop};

const SAMPLE_COUNT: usize = 9;
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Labels and fields. Each `#id` becomes the id of a good, and of its lot, that no other call uses. A group's controls
/// alternate, so that each call changes something. Pauses come last, since they leave work for the background.
#[rustfmt::skip]
const CONTROL_GROUPS: &[&[(&str, &str)]] = &[
    &[("promotionGoodUpdate, all four values", r#"promotionGoodUpdate(id: #id, input: { price: "12", limitPerShopper: 2, tags: ["hot"], position: 1 })"#)],
    &[("promotionGoodUpdate, cancelling a hold", r#"promotionGoodUpdate(id: #id, input: { price: "12" }, cancelHolds: true)"#)],
    &[("promotionGoodRemove, cancelling a hold", "promotionGoodRemove(id: #id, cancelHolds: true)")],
    &[("promotionGoodPause", "promotionGoodPause(id: #id)")],
    &[("orderCancel", r##"orderCancel(id: "#id-1")"##)],
    &[("shoppersFlag", r#"shoppersFlag(shopperIds: ["shopper-#id"])"#)],
    &[
        ("rangeEligibilitySet", r#"rangeEligibilitySet(id: 1, input: { conditions: [{ attribute: "tier", operator: EQ, values: ["gold"] }] })"#),
        ("rangeEligibilitySet, lifting it", "rangeEligibilitySet(id: 1)"),
    ],
    &[("rangePause", "rangePause(id: 1)"), ("rangeResume", "rangeResume(id: 1)")],
    &[("activityPause", "activityPause(id: 1)"), ("activityResume", "activityResume(id: 1)")],
];

pub async fn run(bench: &Bench, good_counts: &[usize]) -> Result<String> {
    let labels = CONTROL_GROUPS.iter().copied().flatten().map(|(label, _)| label);
    let mut rows: Vec<String> = labels.map(|label| format!("| {label} |")).collect();
    let (mut header, mut alignments) = (String::from("| Control |"), String::from("|---|"));
    for &good_count in good_counts {
        eprintln!("Controls, {good_count} goods");
        write!(header, " {good_count} goods |")?;
        alignments.push_str("--:|");
        for (row, samples) in
            rows.iter_mut().zip(time_controls(&start_shop(bench, good_count).await?, good_count).await?)
        {
            let maximum = samples.iter().copied().fold(0.0, f64::max);
            write!(row, " {:.1} ms ({maximum:.0}) |", median(samples).unwrap_or_default())?;
        }
    }
    let rows = rows.join("\n");
    Ok(format!(
        "### Controls\n\nThe median of {SAMPLE_COUNT} calls, and the maximum.\n\n{header}\n{alignments}\n{rows}\n"
    ))
}

async fn start_shop(bench: &Bench, good_count: usize) -> Result<Shop> {
    let stores = bench.stack.empty_stores().await?;
    let shop = Shop::start(&stores, &[]).await?;
    let activity = json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": [{ "hour": 0 }] });
    shop.operator.release_activity(activity).await?;
    let (mut database, started_at) = (stores.database().await?, Instant::now());
    // Otherwise the timeline would announce the start of every good during the measurement.
    while sqlx::query_scalar("SELECT started_through = 0 FROM ranges").fetch_one(&mut database).await? {
        ensure!(started_at.elapsed() < START_TIMEOUT, "the range's start was not announced in {START_TIMEOUT:?}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let fill = format!("SET bench.rows = {good_count}; {}", include_str!("fill.sql"));
    for statement in [&fill, "VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut database).await?;
    }
    Ok(shop)
}

/// Returns the samples of each control in milliseconds, in the order of `CONTROL_GROUPS`.
async fn time_controls(shop: &Shop, good_count: usize) -> Result<Vec<Vec<f64>>> {
    let call_count = CONTROL_GROUPS.iter().map(|group| group.len() * SAMPLE_COUNT).sum::<usize>();
    let mut good_ids = (1..).step_by(good_count / call_count);
    let mut all_samples = Vec::new();
    for group in CONTROL_GROUPS {
        let mut samples = vec![Vec::new(); group.len()];
        for _ in 0..SAMPLE_COUNT {
            for (((label, field), samples), good_id) in group.iter().zip(&mut samples).zip(&mut good_ids) {
                let field = field.replace("#id", &usize::to_string(&good_id));
                let (query, started_at) =
                    (format!("mutation {{ {field} {{ userErrors {{ message }} }} }}"), Instant::now());
                shop.operator
                    .call(&query, json!({}))
                    .await
                    .with_context(|| format!("{label}, with {good_count} goods"))?;
                samples.push(started_at.elapsed().as_secs_f64() * 1e3);
            }
        }
        all_samples.extend(samples);
    }
    Ok(all_samples)
}
