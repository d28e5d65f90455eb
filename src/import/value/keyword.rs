//! Cells that hold a keyword: an application's status, or the label of a totals row.

use super::error::ParseResult;
use super::text::parse_text;
use crate::application::ApplicationStatus;
use crate::import::cell::Cell;
use crate::import::normalize::{contains_digit, fold_keyword, to_key};

#[rustfmt::skip]
const TOTALS_LABELS: &[&str] = &[
    "total", "totals", "grandtotal", "subtotal", "sum", "合计", "总计", "小计", "共计", "汇总", "总和", "总数", "합계", "총계",
    "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "zwischensumme", "totale", "totaal", "totalt", "totalgénéral",
    "totalgeneral", "suma", "summa", "razem", "celkem", "toplam", "итого", "всего", "tổng", "tổngcộng", "jumlah",
];
/// A spreadsheet's subtotal command labels each group as `Acme Total`.
const SUBTOTAL_SUFFIXES: &[&str] = &[" total", " subtotal", " ergebnis", "汇总", "小计", "合计"];

const MAX_LABEL_BYTES: usize = 300;

pub fn parse_status(cell: &Cell) -> ParseResult<ApplicationStatus> {
    match to_key(&parse_text(cell)?).as_str() {
        "pending" | "待审核" => Ok(ApplicationStatus::Pending),
        "approved" | "已通过" | "通过" => Ok(ApplicationStatus::Approved),
        "rejected" | "已拒绝" | "拒绝" => Ok(ApplicationStatus::Rejected),
        "withdrawn" | "已撤回" | "撤回" => Ok(ApplicationStatus::Withdrawn),
        _ => Err("is not one of pending, approved, rejected and withdrawn.".to_owned()),
    }
}

/// Whether the cell is a label such as `Total`, `合计：` or `Total (3 items)`.
pub fn is_totals_label(cell: &Cell) -> bool {
    let Cell::Text(text) = cell else { return false };
    if text.len() > MAX_LABEL_BYTES {
        return false;
    }
    let label = text.split(['(', '（', ':', '：']).next().unwrap_or_default();
    if contains_digit(label) {
        return false;
    }
    let keyword = fold_keyword(label);
    TOTALS_LABELS.contains(&&*to_key(label)) || SUBTOTAL_SUFFIXES.iter().any(|suffix| keyword.ends_with(suffix))
}
