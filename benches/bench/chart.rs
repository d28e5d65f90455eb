//! Comparisons as an SVG bar chart, a panel each, on one scale.

use std::fmt::Write;

use anyhow::{Result, ensure};
use quick_xml::escape::escape;

use crate::rounds::Comparison;

const WIDTH: f64 = 760.0;
const MARGIN: f64 = 20.0;
const BARS_START: f64 = 130.0;
const LONGEST_BAR: f64 = 420.0;
const LINE: f64 = 26.0;

pub fn draw(comparisons: &[Comparison], conditions: &str) -> Result<String> {
    ensure!(!comparisons.is_empty(), "a chart needs one of the scenarios orders, sold-out and board");
    let rates = comparisons.iter().flat_map(|comparison| &comparison.series).filter_map(|series| series.rate());
    let scale = LONGEST_BAR / rates.fold(1.0, f64::max);
    let (mut body, mut y) = (String::new(), 6.0);
    for comparison in comparisons {
        y += LINE;
        let title = escape(comparison.title);
        writeln!(body, r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{title}, a second</text>"#)?;
        let bars: Vec<_> = comparison.series.iter().filter_map(|series| Some((series, series.rate()?))).collect();
        for (index, (series, rate)) in bars.iter().enumerate() {
            y += LINE;
            let (name, length) = (escape(series.design.replace('`', "")), rate * scale);
            let (colour, ratio) = match index {
                0 => ("#d9480f", String::new()),
                _ => ("#adb5bd", format!("{} is {:.2}x", escape(&bars[0].0.design), bars[0].1 / rate)),
            };
            let (name_ends, top, label_starts) = (BARS_START - 8.0, y - 14.0, BARS_START + length + 8.0);
            writeln!(
                body,
                r##"<text x="{name_ends}" y="{y}" text-anchor="end">{name}</text>
<rect x="{BARS_START}" y="{top}" width="{length:.1}" height="18" fill="{colour}"/>
<text x="{label_starts:.1}" y="{y}">{:.1}k<tspan dx="10" fill="#666">{ratio}</tspan></text>"##,
                rate / 1e3
            )?;
        }
        y += LINE / 2.0;
    }
    let (footer, height, conditions) = (y + MARGIN, y + 2.0 * MARGIN, escape(conditions));
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="14" fill="#222">
<title>Doorbuster beside the usual designs</title>
<rect width="100%" height="100%" fill="#fff"/>
{body}<text x="{MARGIN}" y="{footer}" font-size="11" fill="#666">{conditions}</text>
</svg>
"##
    ))
}
