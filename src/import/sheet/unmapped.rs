//! Finds the columns that an import does not read although they look like a price, a quantity, a limit or a currency.
//! Ignoring one could sell at the wrong price, so it stops the import as soon as it holds a value.

use super::error::FileError;
use super::header_match::{HeaderMatch, ReadRequest, describe_mapping_remedy};
use crate::import::cell::Cell;
use crate::import::column::{Column, ImportKind};
use crate::import::currency::list_symbols;
use crate::import::dialect::Dialect;
use crate::import::header::Header;
use crate::import::normalize::{contains_digit, fold_width, make_excerpt, to_key};

#[rustfmt::skip]
const PRICE_WORDS: &[&str] = &[
    "price", "preis", "prix", "precio", "prezzo", "preço", "preco", "prijs", "pris", "cena", "цена", "fiyat", "harga", "giá",
    "价", "価", "가격", "판매가", "특가", "할인", "ราคา", "discount", "rabatt", "remise", "descuento", "скидка", "折", "优惠",
    "割引", "amount", "金额",
];
/// These count only as a whole title, apart from a note or a currency.
const PRICE_TITLES: &[&str] =
    &["promo", "promotion", "deal", "offer", "sale", "flash", "flashsale", "special", "now", "off"];
/// Words that mark a price as the one to sell at. They take precedence over [`REFERENCE_PRICE_WORDS`].
const SALE_PRICE_WORDS: &[&str] = &[
    "promo",
    "deal",
    "flash",
    "special",
    "discount",
    "saleprice",
    "campaign",
    "活动",
    "促销",
    "秒杀",
    "特价",
    "优惠",
    "折",
];
/// Words that mark a price as one for comparison, which is never the price to sell at.
#[rustfmt::skip]
const REFERENCE_PRICE_WORDS: &[&str] = &[
    "original", "listprice", "regular", "retail", "normal", "oldprice", "wasprice", "compare", "marketprice", "catalog", "cost",
    "原价", "市场", "吊牌", "成本", "进价", "进货", "供货", "日常", "划线", "零售", "评价",
];
#[rustfmt::skip]
const QUANTITY_WORDS: &[&str] = &[
    "quantit", "qty", "quota", "units", "stock", "inventory", "allocation", "menge", "anzahl", "cantidad", "ilość",
    "количество", "数量", "库存", "件数", "名额", "在库", "수량",
];
/// In a sale's file that has a Quantity column, these are the catalog's stock, shown for comparison.
const REFERENCE_STOCK_TITLES: &[&str] =
    &["stock", "inventory", "instock", "currentstock", "库存", "现有库存", "总库存"];
#[rustfmt::skip]
const LIMIT_WORDS: &[&str] = &[
    "limit", "límite", "лимит", "max", "percustomer", "pershopper", "peruser", "perperson", "perbuyer", "perorder", "prokunde",
    "限购", "限量", "限制", "上限", "每人", "制限", "제한",
];
const CURRENCY_TITLES: &[&str] =
    &["currency", "currencycode", "währung", "devise", "moneda", "币种", "币别", "货币", "通货"];

enum Resemblance {
    Column(Column),
    /// With the symbols of the shop's currency.
    Currency(Vec<String>),
}

#[derive(Default)]
pub struct UnmappedColumns {
    /// Each column's index in the header, until it is found to hold a value.
    watched: Vec<(usize, Resemblance)>,
    messages: Vec<String>,
}

impl UnmappedColumns {
    pub fn new(header_match: &HeaderMatch, request: &ReadRequest) -> Self {
        let header = &header_match.header;
        // Another system's export has a documented mapping, and many such columns.
        let indexes = header_match.unmapped_indexes.iter().filter(|_| header.dialect == Dialect::Standard);
        let watched =
            indexes.filter_map(|index| Some((*index, classify_title(&header.titles[*index], header, request)?)));
        Self { watched: watched.collect(), messages: Vec::new() }
    }

    pub fn check_row(&mut self, header: &Header, cells: &[Cell]) {
        self.watched.retain(|(index, resemblance)| {
            let (title, value) = (&header.titles[*index], cells[*index].to_string());
            let message = match resemblance {
                Resemblance::Column(column)
                    if contains_digit(&value)
                        || matches!(cells[*index], Cell::NotCalculated | Cell::UnreadableFormat(_)) =>
                {
                    format!(
                        "The column \"{title}\" may be meant as {}, but is not a known header. {}",
                        column.get_title(),
                        describe_mapping_remedy(title, *column)
                    )
                }
                Resemblance::Currency(symbols)
                    if !value.is_empty()
                        && !symbols.iter().any(|symbol| symbol.eq_ignore_ascii_case(&fold_width(&value))) =>
                {
                    format!(
                        "The column \"{title}\" says \"{}\", which is not the shop's currency. Convert the prices, or \
                         leave it out with --ignore-column \"{title}\" (over HTTP: ignoreColumn).",
                        make_excerpt(&value)
                    )
                }
                _ => return true,
            };
            self.messages.push(message);
            false
        });
    }

    /// Fails with every column that held a value.
    pub fn finish(self) -> Result<(), FileError> {
        if self.messages.is_empty() { Ok(()) } else { Err(FileError(self.messages.join(" "))) }
    }
}

fn classify_title(title: &str, header: &Header, request: &ReadRequest) -> Option<Resemblance> {
    let key = to_key(title);
    let key = key.as_str();
    let contains_any = |words: &[&str]| words.iter().any(|word| key.contains(word));
    let is_catalog = request.kind == ImportKind::Catalog;
    let (price, quantity) =
        if is_catalog { (Column::ListPrice, Column::Stock) } else { (Column::Price, Column::Quantity) };
    // Beside `活动价`, `价格` is the ordinary price. Beside the equally general `Price` it could be either.
    let has_specific_rival = |column: Column| {
        let is_specific = !to_key(header.get_title(column)).starts_with(&to_key(column.get_title()));
        is_specific && !is_catalog && column.get_fallback_keys().contains(&key)
    };
    let column = if CURRENCY_TITLES.contains(&key) {
        return Some(Resemblance::Currency(list_symbols(&request.currency)));
    } else if contains_any(LIMIT_WORDS) && !is_catalog {
        Some(Column::Limit)
    } else if contains_any(QUANTITY_WORDS) {
        let is_reference = REFERENCE_STOCK_TITLES.contains(&key) && header.find_index(Column::Quantity).is_some();
        (!is_reference).then_some(quantity)
    } else if contains_any(PRICE_WORDS) || is_price_title(title, &request.currency) {
        (contains_any(SALE_PRICE_WORDS) || !contains_any(REFERENCE_PRICE_WORDS)).then_some(price)
    } else {
        None
    };
    column.filter(|column| !has_specific_rival(*column)).map(Resemblance::Column)
}

/// Whether `title` is one of [`PRICE_TITLES`], such as `Promo (CNY)` or `Deal EUR`.
fn is_price_title(title: &str, currency: &str) -> bool {
    let name = to_key(title.split(['(', '（', '[']).next().unwrap_or_default());
    let is_currency = |unit: &str| {
        iso_currency::Currency::from_code(&unit.to_uppercase()).is_some()
            || list_symbols(currency).iter().any(|symbol| to_key(symbol) == unit)
    };
    PRICE_TITLES.iter().filter_map(|word| name.strip_prefix(word)).any(|unit| unit.is_empty() || is_currency(unit))
}
