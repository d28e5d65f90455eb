//! The layout of an OpenDocument spreadsheet, which calamine does not read. A cell's paragraphs hold the text that it
//! displayed when it was saved, so no format code needs rendering.

use std::ops::Range;

use anyhow::Result;
use calamine::Dimensions;
use foldhash::HashMap;
use quick_xml::events::BytesStart;

use super::archive::Archive;
use super::layout::{CellStyle, SheetLayout, WorkbookLayout};
use super::number_format::NumberFormat;
use super::xml::{XmlEvent, find_attribute, find_number, visit_xml};

/// Bounds the inheritance chain of a style, which a damaged file can make cyclic.
const MAX_STYLE_DEPTH: usize = 32;

#[derive(Default)]
struct Style {
    parent: Option<String>,
    is_struck: Option<bool>,
    has_number_format: bool,
    /// The styles that conditional formats can apply instead.
    conditional_styles: Vec<String>,
}

/// The cell element that is being read.
#[derive(Default)]
struct OpenCell {
    value_type: String,
    stored_number: Option<f64>,
    /// Whether the cell stores a string apart from the text that it displays.
    has_stored_string: bool,
    has_number_format: bool,
    is_struck: bool,
    displayed_text: String,
}

#[derive(Default)]
struct LayoutReader {
    workbook: WorkbookLayout,
    sheet: SheetLayout,
    styles: HashMap<String, Style>,
    open_style: Option<(String, Style)>,
    /// The exclusive end of each run of columns, and its default cell style.
    column_styles: Vec<(u32, Option<String>)>,
    row_style: Option<String>,
    /// Equal neighbors are stored once, so an element covers a range of rows or columns.
    rows: Range<u32>,
    columns: Range<u32>,
    cell: Option<OpenCell>,
    is_in_paragraph: bool,
    /// The nesting depth inside a comment or a drawing, whose text is not the cell's.
    skipped_depth: u32,
}

pub fn read_layout(archive: &mut Archive<'_>) -> Result<WorkbookLayout> {
    let mut reader = LayoutReader::default();
    for path in ["styles.xml", "content.xml"] {
        if archive.has_entry(|name| name == path) {
            visit_xml(archive.open_part(path)?, |event| {
                reader.handle_event(event);
                Ok(())
            })?;
        }
    }
    Ok(reader.workbook)
}

impl LayoutReader {
    fn handle_event(&mut self, event: XmlEvent<'_>) {
        match event {
            XmlEvent::Start(_) if self.skipped_depth > 0 => self.skipped_depth += 1,
            XmlEvent::End(_) if self.skipped_depth > 0 => self.skipped_depth -= 1,
            XmlEvent::Start(element) => self.start_element(element),
            XmlEvent::Text(text) => self.append_text(text),
            XmlEvent::End("style:style") => self.styles.extend(self.open_style.take()),
            XmlEvent::End("text:p") => self.is_in_paragraph = false,
            XmlEvent::End("table:table-cell" | "table:covered-table-cell") => self.finish_cell(),
            XmlEvent::End("table:table") => self.workbook.sheets.push(std::mem::take(&mut self.sheet)),
            XmlEvent::End(_) => {}
        }
    }

    fn start_element(&mut self, element: &BytesStart<'_>) {
        let find_text = |name| find_attribute(element, name).map(String::from);
        match element.name().0 {
            name if name == "office:annotation" || name.starts_with("draw:") => self.skipped_depth = 1,
            "style:style" if matches!(find_text("style:family").as_deref(), Some("table-cell" | "text")) => {
                let parent = find_text("style:parent-style-name");
                let has_number_format = find_text("style:data-style-name").is_some();
                self.open_style =
                    find_text("style:name").zip(Some(Style { parent, has_number_format, ..Style::default() }));
            }
            "style:text-properties" if let Some((_, style)) = &mut self.open_style => {
                let line =
                    find_text("style:text-line-through-style").or_else(|| find_text("style:text-line-through-type"));
                style.is_struck = line.map(|line| line != "none");
            }
            "style:map" if let Some((_, style)) = &mut self.open_style => {
                style.conditional_styles.extend(find_text("style:apply-style-name"));
            }
            "table:table" => (self.rows, self.column_styles) = (0..0, Vec::new()),
            "table:table-column" => {
                let start = self.column_styles.last().map_or(0, |(end, _)| *end);
                let end = start.saturating_add(find_count(element, "table:number-columns-repeated"));
                self.column_styles.push((end, find_text("table:default-cell-style-name")));
            }
            "table:table-row" => {
                self.rows =
                    self.rows.end..self.rows.end.saturating_add(find_count(element, "table:number-rows-repeated"));
                (self.columns, self.row_style) = (0..0, find_text("table:default-cell-style-name"));
                if find_text("table:visibility").is_some_and(|visibility| visibility != "visible") {
                    self.sheet.hidden_rows.push(self.rows.clone());
                }
            }
            "table:table-cell" | "table:covered-table-cell" => self.start_cell(element),
            "text:p" => self.is_in_paragraph = true,
            "text:s" => self.append_text(" "),
            "text:span" if self.is_struck(find_text("text:style-name").as_deref()) => {
                self.cell.iter_mut().for_each(|cell| cell.is_struck = true);
            }
            _ => {}
        }
    }

    fn append_text(&mut self, text: &str) {
        if let Some(cell) = self.cell.as_mut().filter(|_| self.is_in_paragraph && self.skipped_depth == 0) {
            cell.displayed_text.push_str(text);
        }
    }

    fn start_cell(&mut self, element: &BytesStart<'_>) {
        let repeat_count = find_count(element, "table:number-columns-repeated");
        self.columns = self.columns.end..self.columns.end.saturating_add(repeat_count);
        let [extra_rows, extra_columns] =
            ["table:number-rows-spanned", "table:number-columns-spanned"].map(|name| find_count(element, name) - 1);
        if extra_rows > 0 || extra_columns > 0 {
            self.sheet.merges.extend(self.columns.clone().map(|column| Dimensions {
                start: (self.rows.start, column),
                end: (self.rows.start.saturating_add(extra_rows), column.saturating_add(extra_columns)),
            }));
        }
        let Some(value_type) = find_attribute(element, "office:value-type") else { return };
        let column_style = self.column_styles.iter().find(|(end, _)| *end > self.columns.start);
        let own_style = find_attribute(element, "table:style-name");
        let style_name = (own_style.as_deref().or(self.row_style.as_deref()))
            .or(column_style.and_then(|(_, style)| style.as_deref()));
        let has_conditional_strikethrough =
            (self.iterate_ancestors(style_name).flat_map(|style| &style.conditional_styles))
                .any(|name| self.is_struck(Some(name)));
        let cell = OpenCell {
            value_type: value_type.into_owned(),
            stored_number: find_attribute(element, "office:value").and_then(|value| value.parse().ok()),
            has_stored_string: find_attribute(element, "office:string-value").is_some(),
            has_number_format: self.iterate_ancestors(style_name).any(|style| style.has_number_format),
            is_struck: self.is_struck(style_name),
            displayed_text: String::new(),
        };
        self.sheet.has_conditional_strikethrough |= has_conditional_strikethrough;
        self.cell = Some(cell);
    }

    fn finish_cell(&mut self) {
        let Some(cell) = self.cell.take() else { return };
        let style = CellStyle { is_struck: cell.is_struck, number_format: cell.into_number_format() };
        if style.is_default() {
            return;
        }
        let style_index = self.workbook.styles.len() as u32;
        self.workbook.styles.push(style);
        for row in self.rows.clone() {
            self.sheet.style_indexes.extend(self.columns.clone().map(|column| ((row, column), style_index)));
        }
    }

    /// Yields the named style, then the styles that it inherits from.
    fn iterate_ancestors(&self, name: Option<&str>) -> impl Iterator<Item = &Style> {
        let first = name.and_then(|name| self.styles.get(name));
        std::iter::successors(first, |style| self.styles.get(style.parent.as_ref()?)).take(MAX_STYLE_DEPTH)
    }

    fn is_struck(&self, style_name: Option<&str>) -> bool {
        self.iterate_ancestors(style_name).find_map(|style| style.is_struck).unwrap_or(false)
    }
}

impl OpenCell {
    fn into_number_format(self) -> NumberFormat {
        let text = self.displayed_text;
        // Libraries write the stored number as the text, in their own notation: `17.0`.
        let is_stored_number = !text.starts_with('0') && text.parse().ok() == self.stored_number;
        match self.value_type.as_str() {
            "percentage" => NumberFormat::Percentage,
            "float" if !self.has_number_format && (text.is_empty() || is_stored_number) => NumberFormat::General,
            "float" | "currency" if text.is_empty() => {
                NumberFormat::Unreadable("the file does not store the displayed text".to_owned())
            }
            "float" | "currency" => NumberFormat::Rendered(text),
            "string" if self.has_stored_string && self.has_number_format && !text.is_empty() => {
                NumberFormat::Rendered(text)
            }
            _ => NumberFormat::General,
        }
    }
}

/// Returns a repeat or span count, which is 1 by default.
fn find_count(element: &BytesStart<'_>, name: &str) -> u32 {
    find_number(element, name).unwrap_or(1).max(1)
}
