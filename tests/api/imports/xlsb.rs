//! Writes a minimal xlsb workbook, which neither rust_xlsxwriter nor LibreOffice can. Record types are from [MS-XLSB].

use super::files::build_zip;
use crate::support::*;

const RELATIONSHIP_TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn encode_record(kind: usize, fields: &[&[u8]]) -> Vec<u8> {
    let encode_varint = |value: usize| match value {
        0..128 => vec![value as u8],
        _ => vec![value as u8 | 0x80, (value >> 7) as u8],
    };
    let body = fields.concat();
    [encode_varint(kind), encode_varint(body.len()), body].concat()
}

fn encode_string(text: &str) -> Vec<u8> {
    let units = text.encode_utf16();
    (units.clone().count() as u32).to_le_bytes().into_iter().chain(units.flat_map(u16::to_le_bytes)).collect()
}

fn encode_relationships(targets: &[(&str, &str)]) -> String {
    let elements = targets.iter().map(|(kind, target)| {
        format!(r#"<Relationship Id="{kind}" Type="{RELATIONSHIP_TYPES}/{kind}" Target="{target}"/>"#)
    });
    format!("<Relationships>{}</Relationships>", elements.collect::<String>())
}

/// `rows` are as in `files::write_rows`. `hidden_rows` and `struck_rows` are zero-based.
pub fn build_xlsb(rows: &Value, hidden_rows: &[u32], struck_rows: &[u32]) -> Vec<u8> {
    let mut sheet = [encode_record(129, &[]), encode_record(148, &[&[0; 16]]), encode_record(145, &[])].concat();
    // Each cell has a style and a number format of its own.
    let (mut formats, mut styles) = (Vec::new(), Vec::new());
    for (row, cells) in (0u32..).zip(rows.items()) {
        let flags = if hidden_rows.contains(&row) { 0x10 } else { 0 };
        sheet.extend(encode_record(0, &[&row.to_le_bytes(), &[0, 0, 0, 0, 44, 1, 0, flags, 0, 0, 0, 0, 0]]));
        for (column, cell) in (0u32..).zip(cells.items()) {
            let (value, code) = if cell.is_array() { (&cell[0], cell[1].text()) } else { (cell, "General") };
            let (kind, value) = match value.as_f64() {
                Some(number) => (5, number.to_le_bytes().to_vec()),
                None => (6, encode_string(value.as_str().unwrap_or_default())),
            };
            sheet.extend(encode_record(kind, &[&column.to_le_bytes(), &(styles.len() as u32).to_le_bytes(), &value]));
            let (format_id, font) = ((164 + formats.len() as u16).to_le_bytes(), u8::from(struck_rows.contains(&row)));
            formats.push(encode_record(44, &[&format_id, &encode_string(code)]));
            styles.push(encode_record(47, &[&[0, 0], &format_id, &[font], &[0; 11]]));
        }
    }
    sheet.extend([encode_record(146, &[]), encode_record(130, &[])].concat());

    let count = (styles.len() as u32).to_le_bytes();
    let fonts = [0, 8].map(|flags| encode_record(43, &[&[220, 0, flags], &[0; 18], &encode_string("Arial")]));
    let style_part = [
        encode_record(615, &[&count]),
        formats.concat(),
        fonts.concat(),
        encode_record(617, &[&count]),
        styles.concat(),
    ];
    let sheet_entry = encode_record(156, &[&[0; 8], &encode_string("worksheet"), &encode_string("Sheet1")]);
    let workbook = [sheet_entry, encode_record(144, &[]), encode_record(132, &[])];
    let part_links = encode_relationships(&[("worksheet", "worksheets/sheet1.bin"), ("styles", "styles.bin")]);
    build_zip(&[
        ("_rels/.rels", encode_relationships(&[("officeDocument", "xl/workbook.bin")]).as_bytes()),
        ("xl/_rels/workbook.bin.rels", part_links.as_bytes()),
        ("xl/workbook.bin", &workbook.concat()),
        ("xl/styles.bin", &style_part.concat()),
        ("xl/worksheets/sheet1.bin", &sheet),
    ])
}
