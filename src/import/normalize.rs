//! Text normalization for comparing headers, keywords and numbers.

use std::borrow::Cow;

/// The traditional Chinese characters in known headers and keywords, and their simplified forms in the same order.
const TRADITIONAL: &str =
    "編號場動價數購標籤簽狀態稱庫圖碼審殺銷優賣網鏈連結時間檔點鐘產貨額計總匯彙過絕個雙幣進線類級規選戶塊";
const SIMPLIFIED: &str =
    "编号场动价数购标签签状态称库图码审杀销优卖网链连结时间档点钟产货额计总汇汇过绝个双币进线类级规选户块";

/// Removes surrounding whitespace and the invisible characters that come with pasted text.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}')
    })
}

/// Trims `text`, and converts full-width characters to their ASCII equivalents and all whitespace to spaces.
pub fn fold_width(text: &str) -> Cow<'_, str> {
    let text = trim(text);
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let fold = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - '！' as u32 + '!' as u32).unwrap_or(c),
        '￥' => '¥',
        '￡' => '£',
        '￦' => '₩',
        '’' => '\'',
        '−' | '–' | '—' => '-',
        c if c.is_whitespace() => ' ',
        c => c,
    };
    Cow::Owned(text.chars().map(fold).collect())
}

/// [`fold_width`], in lower case and with simplified Chinese characters.
pub fn fold_keyword(text: &str) -> String {
    let simplify =
        |c: char| TRADITIONAL.chars().zip(SIMPLIFIED.chars()).find(|pair| pair.0 == c).map_or(c, |pair| pair.1);
    fold_width(text).to_lowercase().chars().map(|c| if c.is_ascii() { c } else { simplify(c) }).collect()
}

/// [`fold_keyword`], with only letters and digits: `SKU_ID` becomes `skuid`.
pub fn to_key(text: &str) -> String {
    fold_keyword(text).replace(|c: char| !c.is_alphanumeric(), "")
}

/// Returns the start of `text` on one line, for a message or the database.
pub fn make_excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 100;
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(MAX_CHARACTERS).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

/// Removes the first of `affixes` that starts `text`, ignoring ASCII case, and the whitespace after it.
pub fn strip_any_prefix<'a>(text: &'a str, affixes: &[impl AsRef<str>]) -> Option<&'a str> {
    affixes.iter().map(AsRef::as_ref).find_map(|affix| {
        let (start, rest) = text.split_at_checked(affix.len())?;
        start.eq_ignore_ascii_case(affix).then(|| rest.trim_start())
    })
}

/// Removes the first of `affixes` that ends `text`, ignoring ASCII case, and the whitespace before it.
pub fn strip_any_suffix<'a>(text: &'a str, affixes: &[impl AsRef<str>]) -> Option<&'a str> {
    affixes.iter().map(AsRef::as_ref).find_map(|affix| {
        let (rest, end) = text.split_at_checked(text.len().checked_sub(affix.len())?)?;
        end.eq_ignore_ascii_case(affix).then(|| rest.trim_end())
    })
}

pub fn is_all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn contains_digit(text: &str) -> bool {
    text.chars().any(|c| matches!(c, '0'..='9' | '０'..='９'))
}
