//! Interprets the rows of a catalog file in each dialect: which product a row belongs to, and whether it is a SKU.

use foldhash::HashMap;

use super::cell::{Cell, Row};
use super::column::Column;
use super::dialect::Dialect;
use super::normalize::{fold_keyword, is_all_digits, trim};
use super::row_parser::{Problem, RowParser};
use super::table::Table;
use super::value;
use crate::platform::error::{Code, Result};

const IDENTIFYING_COLUMNS: [Column; 3] = [Column::ProductId, Column::ProductName, Column::SkuId];

#[derive(Clone, Copy, PartialEq)]
pub enum RowRole {
    Sku,
    /// A WooCommerce variation: a SKU whose name and image are not those of its product.
    Variation,
    /// Describes a product but no SKU: a WooCommerce parent, or a further image in Shopify.
    Product,
    Totals,
}

pub struct CatalogRows<'a> {
    table: &'a Table,
    /// The id of each WooCommerce parent, by the references that its variations use: `id:12`, or its SKU.
    parent_ids: HashMap<String, String>,
}

impl<'a> CatalogRows<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        let mut rows = Self { table, parent_ids: HashMap::default() };
        for index in (0..table.count_rows()).take_while(|_| table.header.dialect == Dialect::WooCommerce) {
            let row = table.decode_row(index)?;
            if let (RowRole::Product, Some(id)) = (rows.classify_row(&row), table.find_id(&row, Column::ProductId)) {
                rows.parent_ids.extend(table.find_id(&row, Column::SkuId).map(|sku_id| (sku_id, id.clone())));
                rows.parent_ids.insert(format!("id:{id}"), id);
            }
        }
        Ok(rows)
    }

    pub fn classify_row(&self, row: &Row) -> RowRole {
        if self.is_totals_row(row) {
            return RowRole::Totals;
        }
        let is_empty = |column| self.table.get_cell(row, column).is_empty();
        match self.table.header.dialect {
            Dialect::Shopify if [Column::SkuId, Column::ListPrice].into_iter().all(is_empty) => RowRole::Product,
            Dialect::WooCommerce => {
                let product_type = fold_keyword(&self.table.get_cell(row, Column::ProductType).to_string());
                if product_type.contains("variation") {
                    RowRole::Variation
                } else if product_type.contains("variable") || product_type.contains("grouped") {
                    RowRole::Product
                } else {
                    RowRole::Sku
                }
            }
            _ => RowRole::Sku,
        }
    }

    /// A product can be named Total, so the row must also lack an id or a name, and have no other text in them.
    fn is_totals_row(&self, row: &Row) -> bool {
        let cells = IDENTIFYING_COLUMNS.map(|column| self.table.get_cell(row, column));
        let is_other_text = |cell: &&Cell| matches!(cell, Cell::Text(text) if !is_all_digits(trim(text)) && !value::is_totals_label(cell));
        let is_blank = |cell: &Cell| matches!(cell, Cell::Empty | Cell::MergedHorizontally);
        let [product_id, _, sku_id] = cells;
        cells.into_iter().any(is_blank)
            && [product_id, sku_id].into_iter().any(|id| is_blank(id) || value::is_totals_label(id))
            && row.cells.iter().find(|cell| !cell.is_empty()).is_some_and(value::is_totals_label)
            && !cells.iter().any(is_other_text)
    }

    pub fn parse_product_id(&self, parser: &mut RowParser<'_>, role: RowRole) -> Option<String> {
        if role != RowRole::Variation {
            return parser.parse_id(Column::ProductId, true);
        }
        parser.parse_cell(Column::Parent, true, |cell| {
            self.parent_ids.get(&self.table.parse_id(Column::Parent, cell)?).cloned().ok_or_else(|| {
                "is not a variable product in this file. Export the products together with their variations.".to_owned()
            })
        })
    }

    pub fn parse_image_url(&self, parser: &mut RowParser<'_>) -> Option<String> {
        let urls = parser.parse_optional(Column::ImageUrl, value::parse_text)?;
        match self.table.header.dialect {
            Dialect::WooCommerce => urls.split(", ").next().map(String::from),
            _ => Some(urls),
        }
    }

    pub fn parse_stock(&self, parser: &mut RowParser<'_>, row: &Row) -> Option<i32> {
        if self.table.header.dialect != Dialect::WooCommerce || !self.table.get_cell(row, Column::Stock).is_empty() {
            return parser.parse_cell(Column::Stock, true, |cell| self.table.numbers.parse_count(cell));
        }
        if self.table.numbers.parse_count(self.table.get_cell(row, Column::InStock)) == Ok(0) {
            return Some(0);
        }
        let message =
            "The cell is empty, because WooCommerce does not track this product's stock. Enter the units on hand.";
        parser.problems.push(Problem::new(Column::Stock, Code::Invalid, message));
        None
    }
}
