//! How amounts in a currency are written, and the region that the currency implies.

use std::cmp::Reverse;

/// Currencies whose users write a decimal comma.
const DECIMAL_COMMA_CURRENCIES: &[&str] = &[
    "ALL", "AMD", "ARS", "AZN", "BAM", "BGN", "BOB", "BRL", "BYN", "CLP", "COP", "CRC", "CZK", "DKK", "DZD", "EUR",
    "GEL", "HUF", "IDR", "ISK", "KZT", "MAD", "MDL", "MKD", "NOK", "PLN", "PYG", "RON", "RSD", "RUB", "SEK", "TND",
    "TRY", "UAH", "UYU", "UZS", "VES", "VND", "XAF", "XOF", "ZAR",
];
/// Currencies that have decimals in ISO 4217, but whose prices are whole and often in the thousands.
const WHOLE_PRICE_CURRENCIES: &[&str] = &["COP", "HUF", "IDR", "IRR", "LAK", "UZS"];

/// Returns the code and the symbols that may precede or follow an amount in `currency`, longest first.
pub fn list_symbols(currency: &str) -> Vec<String> {
    let customary: &[&str] = match currency {
        "CNY" => &["CN¥", "RMB", "人民币", "元", "块"],
        // Shift-JIS and EUC-KR encode the yen and won signs as the backslash.
        "JPY" => &["JP¥", "円", "\\"],
        "KRW" => &["원", "\\"],
        "USD" => &["US$"],
        "CAD" => &["CA$", "C$"],
        "AUD" => &["AU$", "A$"],
        "NZD" => &["NZ$"],
        "MXN" => &["MX$"],
        "HKD" | "MOP" => &["$", "元"],
        "TWD" => &["NTD", "NT", "$", "元"],
        "SGD" => &["$"],
        "EUR" => &["Euro"],
        "CHF" => &["SFr.", "SFr", "Fr.", "Fr"],
        "INR" | "PKR" | "LKR" | "NPR" | "MUR" => &["Rs.", "Rs", "₨"],
        "SEK" | "NOK" | "DKK" | "ISK" => &["kr."],
        "IDR" => &["Rp."],
        "THB" => &["บาท"],
        "TRY" => &["TL"],
        "VND" => &["VNĐ", "đ", "Đ"],
        "RUB" => &["руб.", "руб", "р."],
        "UAH" => &["грн.", "грн"],
        "RON" => &["lei"],
        "PEN" => &["S/."],
        "AED" => &["Dhs", "Dh"],
        "SAR" => &["SR"],
        "KWD" => &["KD"],
        "BHD" => &["BD"],
        "TND" => &["DT"],
        "JOD" => &["د.ا"],
        _ => &[],
    };
    let standard = iso_currency::Currency::from_code(currency).map(|currency| currency.symbol().symbol);
    let mut symbols: Vec<_> = customary.iter().copied().chain([currency]).map(String::from).chain(standard).collect();
    symbols.sort_by_key(|symbol| Reverse(symbol.len()));
    symbols
}

pub fn get_customary_decimal_mark(currency: &str) -> char {
    if DECIMAL_COMMA_CURRENCIES.contains(&currency) { ',' } else { '.' }
}

pub fn has_whole_prices(currency: &str, decimals: u32) -> bool {
    decimals == 0 || WHOLE_PRICE_CURRENCIES.contains(&currency)
}

/// Returns the top-level domain of the currency's region. An ISO 4217 code starts with its country's code, or `EU`.
pub fn get_top_level_domain(currency: &str) -> String {
    currency.chars().take(2).collect::<String>().to_ascii_lowercase()
}
